"""Aims a bundle's profile at the checkout in which it is run again, in place of the one in which it was made."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from canary.errors import InputError
from canary.execution.bundles.harness_version import PROFILE_DIR, checkout_at, harness_of
from canary.history.bundle import HISTORY_FILE
from canary.history.project import Checkout, Harness
from canary.runner.workspace.project_files import read_git
from canary.spec import Profile, ProfileFile
from canary.spec.profile_loader import load_profile


class Move(NamedTuple):
    """What was under `old` is now under `new`."""

    old: Path
    new: Path

    def of(self, path: Path) -> Path:
        return self.new / path.relative_to(self.old) if path.is_relative_to(self.old) else path


def relocated(profile: Profile, harness: Harness | None, here: Path) -> Profile:
    """It stays as it is if `here` has nothing to do with the harness, and the profile's folder still exists."""
    path = Path(profile.path).parent.resolve() / Path(profile.path).name
    checkouts = (harness or harness_of(profile)).checkouts  # The first release recorded none.
    move = _find_move(path, profile.file.name, checkouts, here.resolve())
    if move is None or move.old == move.new:
        return profile
    return replace(profile, path=str(move.of(path)), file=_moved_file(profile.file, path.parent, move))


def _find_move(profile: Path, name: str, checkouts: list[Checkout], here: Path) -> Move | None:
    current = checkout_at(here)
    top = Path(current.path) if current else here
    if current and (original := _original_of(current, checkouts)):
        return Move(Path(original.path), top)
    # Git cannot tell, as in a shallow clone or an unpacked archive. Then the place of the profile does.
    tops = [Path(checkout.path) for checkout in checkouts if profile.is_relative_to(checkout.path)]
    for old in tops or reversed(profile.parents):
        for new in (top, here):
            if _is_named(new / profile.relative_to(old), name) and not (new / HISTORY_FILE).exists():  # No bundle.
                return Move(old, new)
    gone = [Path(checkout.path) for checkout in checkouts if not Path(checkout.path).is_dir()]
    if gone:
        return Move(gone[0], top)
    return None if profile.parent.is_dir() else Move(profile.parent, here)


def _is_named(profile: Path, name: str) -> bool:
    """Many a project has a `canary.toml`."""
    with contextlib.suppress(InputError):
        return profile.is_file() and load_profile(str(profile)).file.name == name
    return True  # That is for the run to complain of.


def _original_of(current: Checkout, checkouts: list[Checkout]) -> Checkout | None:
    """The one that is the same folder, or else that shares a commit with it."""
    for checkout in checkouts:
        if checkout.path == current.path:
            return checkout
    for checkout in checkouts:
        if _has_commit(current, checkout.commit) or _has_commit(checkout, current.commit):
            return checkout
    return None


def _has_commit(checkout: Checkout, commit: str) -> bool:
    folder = Path(checkout.path)
    return folder.is_dir() and read_git(folder, "cat-file", "-t", "--", commit) == "commit"


def _moved_file(file: ProfileFile, profile_dir: Path, move: Move) -> ProfileFile:
    keys = {key: _moved_value(value, profile_dir, move) for key, value in msgspec.to_builtins(file).items()}
    project = file.project
    if project is not None:
        project = os.path.relpath(move.of((profile_dir / project).resolve()), move.of(profile_dir))
    # An edit seeks the text of a committed file, which is the same in every clone.
    return replace(msgspec.convert(keys, ProfileFile), project=project, edit=file.edit)


def _moved_value(value: Any, profile_dir: Path, move: Move) -> Any:
    if isinstance(value, dict):
        return {key: _moved_value(item, profile_dir, move) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_moved_value(item, profile_dir, move) for item in value]
    return _moved_text(value, profile_dir, move) if isinstance(value, str) else value


def _moved_text(text: str, profile_dir: Path, move: Move) -> str:
    """Each path in it, whether it is written in full or from `profile_dir`, leads to its new place."""

    def from_profile_dir(match: re.Match[str]) -> str:
        wanted = move.of(Path(os.path.normpath(f"{profile_dir}{match[1]}")))
        as_written = f"{move.of(profile_dir)}{match[1]}"
        # `..` leads nowhere from a folder that this commit lacks.
        is_right = Path(os.path.normpath(as_written)) == wanted and move.of(profile_dir).is_dir()
        return match[0] if is_right else str(wanted)

    in_full = rf"(?<![\w./}}-]){re.escape(str(move.old))}(?![\w.-])"
    text = str(move.new).join(re.split(in_full, text))
    to_checkout = re.escape(os.path.relpath(move.old, profile_dir))  # It may hold spaces, which else end a path.
    return re.sub(rf"{PROFILE_DIR}((?:/{to_checkout}(?![\w.-]))?(?:/[\w.-]+)*)", from_profile_dir, text)
