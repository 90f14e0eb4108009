"""The fence of macOS: words to put before each command of a case. It has never been run on macOS.

In a profile of `sandbox-exec`, the last rule that fits decides. Paths go in as parameters, so that none needs quoting.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from canary.bundled import bundled
from canary.runner.box import places

PROGRAM = "sandbox-exec"

_ENTRIES_MAX = 300  # A profile has 64 KB once it is compiled, so a temporary folder with more stays closed.
_DARWIN_USER_TEMP_DIR = 65537  # For `confstr`. The system's own `mktemp` goes there, whatever TMPDIR says.
_FIRST_RULES = """(version 1)
(allow default)
(deny network-outbound (remote ip))
(allow network-outbound (remote ip "localhost:*"))
(deny file-write*)
(allow file-write-data (regex #"^/dev/(null|zero|u?random|tty|ttys[0-9]+|ptmx|dtracehelper|fd/[0-9]+)$"))
"""
_RULES = {
    "open": '(allow file-write* (subpath (param "{}")))',
    "closed": '(deny file-write* (subpath (param "{}")))',
    "bytecode": '(allow file-write* (require-all (subpath (param "{}")) (regex #"/__pycache__(/|$)")))',
}


def works() -> bool:
    """It does not inside another sandbox."""
    if not shutil.which(PROGRAM):
        return False
    argv = [*leaving_writable_only([]), sys.executable, "-ISc", ""]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0


def leaving_writable_only(folders: list[Path]) -> list[str]:
    """Also what is new in a temporary folder, and the bytecode of our own modules."""
    rules: list[tuple[str, Path]] = []
    for folder in _temp_folders():
        if len(entries := [entry for entry in folder.iterdir() if "com.apple." not in entry.name]) <= _ENTRIES_MAX:
            rules += [("open", folder), *(("closed", entry) for entry in entries)]
    rules += [("bytecode", Path(sys.prefix).resolve()), ("bytecode", bundled())]
    rules += [("open", folder) for folder in folders]
    parameters = [word for n, (_, path) in enumerate(rules) for word in ("-D", f"P{n}={path}")]
    profile = _FIRST_RULES + "\n".join(_RULES[kind].format(f"P{n}") for n, (kind, _) in enumerate(rules))
    return [shutil.which(PROGRAM) or PROGRAM, *parameters, "-p", profile]


def _temp_folders() -> list[Path]:
    folders = list(places.temp_folders())
    if sys.platform == "darwin" and (users := os.confstr(_DARWIN_USER_TEMP_DIR)):
        folders.append(Path(users).resolve())
    return folders
