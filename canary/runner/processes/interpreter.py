"""Starts our own Python processes in UTF-8 mode, so that the locale changes no result."""

import os
import sys


def python_command(*args: str) -> list[str]:
    """By a flag and not a variable, which the programs that the process starts would inherit."""
    return [sys.executable, "-Xutf8", *args]


def use_utf8_in_xdist_workers() -> None:
    """xdist writes its workers' command lines itself. No harness sees the variable: a case has its own environment."""
    os.environ["PYTHONUTF8"] = "1"
