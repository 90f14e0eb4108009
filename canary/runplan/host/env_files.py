"""The variables in files such as `.env`, so that the secrets among them can be masked."""

import contextlib
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

from canary.runplan.core.text import decode_text

_NAME = re.compile(r"\.env(rc|\..+)?|.+\.env|\.dev\.vars|\.npmrc|\.pypirc", re.IGNORECASE)
_EXAMPLE_SUFFIXES = (".example", ".sample", ".template", ".dist")  # Their values are words, and no secrets.
_FILE_BYTES_MAX = 1 << 20


def variables_at_top_of(folder: Path) -> list[tuple[str, str]]:
    try:
        return variables_in(folder, os.listdir(folder))
    except OSError:  # It is gone, or is not ours to read.
        return []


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
