"""Finds out which harness a profile starts. It is never asked: one that ignores `--version` would start real agents."""

import contextlib
import hashlib
import importlib.metadata
import json
import os
import re
import shutil
from pathlib import Path

from canary.history.project import Checkout, Harness, Program
from canary.runner.workspace.project_files import read_git
from canary.spec import Profile

PROFILE_DIR = r"\{\{\s*profile_dir\s*\}\}"
_INTERPRETER = re.compile(r"(?:ba|z|da)?sh|python[\d.]*|node|bun|deno|tsx|npx|ruby|perl|env|uvx?")
_HASH_CHARS = 12


def harness_of(profile: Profile) -> Harness:
    if profile.is_runplan:
        return Harness()  # It has the canary's own version.
    program = program_file(profile)
    folders = []
    if not profile.is_bundled:
        profile_dir = Path(profile.path).parent
        folders = [program.parent] if program else []
        folders += [profile_dir / (profile.file.project or "."), profile_dir]
    checkouts = filter(None, map(checkout_at, dict.fromkeys(folder.resolve() for folder in folders)))
    return Harness(list(dict.fromkeys(checkouts)), Program(str(program), _version_of(program)) if program else None)


def checkout_at(folder: Path) -> Checkout | None:
    """The one that `folder` is in, if that has a commit."""
    if not (folder.is_dir() and shutil.which("git")):
        return None
    top, _, commit = read_git(folder, "rev-parse", "--show-toplevel", "HEAD").rpartition("\n")
    if not top:
        return None
    changes = read_git(folder, "status", "--porcelain", "--untracked-files=no")
    return Checkout(top, commit, bool(changes))


def program_file(profile: Profile) -> Path | None:
    """The first word of the command that names a file, and no interpreter. One that the profile writes has none."""
    profile_dir = Path(profile.path).parent
    for position, template in enumerate(profile.file.command):
        word = str(profile_dir).join(re.split(PROFILE_DIR, template))
        if _INTERPRETER.fullmatch(Path(word).name) or word in profile.file.files:
            continue
        if position == 0 and "/" not in word:
            word = shutil.which(word) or word
        elif profile.file.project is not None:
            word = os.path.join(profile_dir, profile.file.project, word.removeprefix("{{ workspace }}/"))
        if os.path.isabs(word) and os.path.isfile(word):
            return Path(word).resolve()
    return None


def _version_of(program: Path) -> str:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # A package's files may hold anything.
        if version := _python_version_of(program) or _npm_version_of(program):
            return version
    try:
        with program.open("rb") as file:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:_HASH_CHARS]}"
    except OSError:
        return "unreadable"


def _python_version_of(program: Path) -> str | None:
    libraries = [str(folder) for folder in program.parent.parent.glob("lib/python*/site-packages")]
    for package in importlib.metadata.distributions(path=libraries):
        if package.entry_points.select(group="console_scripts", name=program.name):
            return f"{package.name} {package.version}"
    return None


def _npm_version_of(program: Path) -> str | None:
    for folder in program.parents:
        if "node_modules" in folder.parts and (folder / "package.json").is_file():
            package = json.loads((folder / "package.json").read_bytes())
            return f"{package['name']} {package['version']}"
    return None
