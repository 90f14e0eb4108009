"""A Python virtual environment that has all the packages of the user's, and keeps what is installed to itself.

In the user's own, a `pip install -e .` would point their imports at a clone, which is then deleted.
"""

import os
import shlex
import shutil
from pathlib import Path

_SETTINGS = "pyvenv.cfg"
_HEAD_BYTES = 1024


def is_one(folder: Path) -> bool:
    return os.path.isfile(folder / _SETTINGS)


def make(own: Path, users: Path) -> None:
    shutil.rmtree(own, ignore_errors=True)  # The engine may have died while it made one.
    (own / "bin").mkdir(parents=True)
    for packages in users.glob("lib/*/site-packages"):
        folder = own / packages.relative_to(users)
        folder.mkdir(parents=True)
        # These files are read in the order of their names, and the user's packages must come last.
        (folder / "~users.pth").write_text(f"import site; site.addsitedir({str(packages)!a})\n")
    (own / "lib64").symlink_to("lib")
    for program in users.glob("bin/*"):
        _provide(program, own / "bin")
    shutil.copy(users / _SETTINGS, own)


def _provide(program: Path, programs: Path) -> None:
    """The user's scripts name the user's environment."""
    own = programs / program.name
    if program.name == "activate":
        folder = shlex.quote(str(programs.parent))
        own.write_bytes(os.fsencode(f'export VIRTUAL_ENV={folder} PATH={folder}/bin:"$PATH"\ndeactivate() {{ :; }}\n'))
    elif _is_a_python_script(program):
        command = shlex.join([str(programs / "python"), str(program)])
        own.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
        own.chmod(0o755)
    else:
        own.symlink_to(program)


def _is_a_python_script(program: Path) -> bool:
    """Where the path of its Python is long or has a space, that is on its second line."""
    if not os.path.isfile(program) or not os.access(program, os.R_OK | os.X_OK):
        return False
    with program.open("rb") as file:
        first, second = file.readline(_HEAD_BYTES), file.readline(_HEAD_BYTES)
    return first.startswith(b"#!") and (b"python" in first or second.startswith(b"'''exec'"))
