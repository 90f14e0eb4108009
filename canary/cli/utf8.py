"""Both commands take file names, arguments and pipes as UTF-8, so that the locale changes no result."""

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from canary.runner.processes.interpreter import python_command
from canary.text.encoding import has_utf8_name


def restart_in_utf8() -> None:
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, python_command(*sys.orig_argv[1:]))


def foreign_name(options: Iterable[object]) -> str | None:
    """The first of the current folder and these paths whose name is not UTF-8, spelled so that it can be printed."""
    for path in (Path(), *(option for option in options if isinstance(option, Path))):
        # If the current folder is gone, that is for the command to say, where it matters.
        with contextlib.suppress(FileNotFoundError):
            if not has_utf8_name(path):
                return os.fsencode(path.absolute()).decode(errors="backslashreplace")
    return None
