"""A Python virtual environment that has all the packages of the user's, and keeps what is installed to itself.

In the user's own, a `pip install -e .` would point their imports at a clone, which is then deleted.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

from canary.runplan.host.environment.search_paths import SearchPaths
from canary.runplan.host.git.clone import Clone

_SETTINGS = "pyvenv.cfg"
_HEAD_BYTES = 1024
_ABSOLUTE_PATH = re.compile(r"""^/.*|(?<=')/[^'\n]*|(?<=")/[^"\n]*""", re.MULTILINE)  # A whole line, or a string.

# Both sh and Python can run it. A first line cannot name a Python whose path is long or has a space.
_SCRIPT = """#!/bin/sh
'''exec' {python} "$0" "$@"
' '''
import runpy
runpy.run_path({script!a}, run_name="__main__")
"""
_ACTIVATE = """export VIRTUAL_ENV={folder} PATH={folder}/bin:"$PATH"
deactivate() {{ :; }}
"""


def is_one(folder: Path) -> bool:
    return os.path.isfile(folder / _SETTINGS)


def make(own: Path, users: Path, search_paths: SearchPaths, clone: Clone) -> None:
    shutil.rmtree(own, ignore_errors=True)  # runplan may have died while it made one.
    (own / "bin").mkdir(parents=True)
    for packages in users.glob("lib/*/site-packages"):
        _provide_packages(packages, own / packages.relative_to(users), search_paths, clone)
    (own / "lib64").symlink_to("lib")
    for program in users.glob("bin/*"):
        _provide_program(program, own / "bin")
    _write(own / "bin/activate", _ACTIVATE.format(folder=shlex.quote(str(own))))
    shutil.copy(users / _SETTINGS, own)


def _provide_packages(users: Path, own: Path, search_paths: SearchPaths, clone: Clone) -> None:
    """Python reads only our copies of the user's `.pth` files and import hooks, which lead to the clone's source."""
    own.mkdir(parents=True)
    (own / "!users.pth").write_text(f"import sys; sys.path.append({str(users)!a})\n")  # By its name it is read first.
    for file in (*users.glob("*.pth"), *users.glob("*editable*.py")):
        text = os.fsdecode(file.read_bytes())
        _write(own / file.name, _ABSOLUTE_PATH.sub(lambda path: search_paths.turned(path[0], clone), text))


def _provide_program(users: Path, programs: Path) -> None:
    """What is no program, such as `activate.fish`, is left out: it would lead back to the user's environment."""
    own = programs / users.name
    if users.name == "activate" or not os.path.isfile(users) or not os.access(users, os.R_OK | os.X_OK):
        return
    if _is_a_python_script(users):
        _write(own, _SCRIPT.format(python=shlex.quote(str(programs / "python")), script=str(users)))
        own.chmod(0o755)
    else:
        own.symlink_to(users)


def _is_a_python_script(program: Path) -> bool:
    with program.open("rb") as file:
        first, second = file.readline(_HEAD_BYTES), file.readline(_HEAD_BYTES)
    return first.startswith(b"#!") and (b"python" in first or second.startswith(b"'''exec'"))


def _write(path: Path, text: str) -> None:
    path.write_bytes(os.fsencode(text))
