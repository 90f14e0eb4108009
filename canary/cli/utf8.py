"""Both commands take file names, arguments and pipes as UTF-8, so that the locale changes no result."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path


def restart_in_utf8() -> None:
    """By a flag and not a variable, which the programs that we start would inherit."""
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])


def foreign_name(options: Iterable[object]) -> str | None:
    """The first of the current folder and these paths whose name no journal or report could hold."""
    for path in (Path(), *(option for option in options if isinstance(option, Path))):
        try:
            str(path.absolute()).encode()
        except UnicodeEncodeError:
            return os.fsencode(path.absolute()).decode(errors="backslashreplace")
        except FileNotFoundError:  # The current folder is gone, which is for the command to say if it matters.
            pass
    return None
