"""The variables in files such as `.env`, so that the secrets among them can be masked."""

import contextlib
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

from canary.engine.core.text import decode_text
from canary.engine.host.git.command import Git

_NAME = re.compile(r"\.env(rc|\..+)?|.+\.env|\.dev\.vars|\.npmrc|\.pypirc", re.IGNORECASE)
_EXAMPLE_SUFFIXES = (".example", ".sample", ".template", ".dist")  # Their values are words, and no secrets.
_FILE_BYTES_MAX = 1 << 20


def variables_in_checkout(git: Git, has_setup: bool) -> list[tuple[str, str]]:
    """`setup` may copy a file from any folder, and print it before we have seen what it made."""
    names = os.listdir(git.cwd)
    if has_setup:
        others = git.names("ls-files", "--others", "--directory")
        names += others
        for folder in (name for name in others if name.endswith("/")):
            with contextlib.suppress(OSError):
                names += [folder + name for name in os.listdir(git.cwd / folder)]
    return variables_in(git.cwd, dict.fromkeys(names))


def variables_in(folder: Path, names: Iterable[str]) -> list[tuple[str, str]]:
    """Those of each such file among `names`."""
    variables = []
    for path in (folder / name for name in names if _NAME.fullmatch(os.path.basename(name))):
        if path.suffix not in _EXAMPLE_SUFFIXES and os.path.isfile(path):
            with contextlib.suppress(OSError, ValueError), path.open("rb") as file:
                variables += _parse(decode_text(file.read(_FILE_BYTES_MAX)))
    return variables


def _parse(text: str) -> list[tuple[str, str]]:
    from dotenv.parser import parse_stream  # Few runs need it.

    return [(line.key, line.value) for line in parse_stream(io.StringIO(text)) if line.key and line.value]
