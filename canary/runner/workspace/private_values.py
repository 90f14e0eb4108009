"""Gathers what can be known to be secret, so that it can be masked by value. It only reads, and passes nothing on.

A harness is given no file that is named like a key, but it can read one where it is.
"""

import contextlib
import dataclasses
import os
import re
import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from canary.history.project import ProjectCopy
from canary.runner.workspace import project_files
from canary.spec import Profile
from canary.text import secret_shapes
from canary.text.encoding import decode
from canary.text.masking import Masker

_ENTRIES_MAX = 5000  # Those nearest to the top are read.
_FILE_BYTES_MAX, _BYTES_MAX = 256 << 10, 4 << 20
_COMMIT = re.compile("[0-9a-f]{40}")
_PLACE = re.compile(r"[~.]{0,2}/\S*|\w+://[^@?\s]*")
_SETTING = re.compile(r"\s*(?:export\s+)?[\w.-]+\s*[=:]\s*(.*)")


def masker_for(profile: Profile, project: ProjectCopy | None) -> Masker:
    paths = [(Path.home() / name).resolve() for name in profile.file.from_home]
    folders: list[Path] = []
    if project:
        paths += [
            Path(project.source, name) for name in project.left_out if project_files.may_hold_keys(Path(name).name)
        ]
        folders.append(Path(project.source))
    if not profile.is_bundled:
        folders.append(Path(profile.path).parent.resolve())
    for folder in dict.fromkeys(folders):  # As a rule, the two are one.
        paths += _private_paths_in(folder)
    literal_env = {name: value for name, value in profile.file.env.items() if not re.search(r"\{[{%]", value)}
    return _masker_of(paths, literal_env)


def masker_in(folder: Path) -> Masker:
    """For a command that works in the user's own folder."""
    return _masker_of(_private_paths_in(folder), {})


def _masker_of(paths: list[Path], more_variables: dict[str, str]) -> Masker:
    variables = [*os.environ.items(), *more_variables.items()]
    values = [value for name, value in variables if _is_secret(name, value)]
    texts = [f"{name}={value}" for name, value in variables]
    for path, text in _texts_of(paths):
        texts.append(text)
        values += secrets_of_file(path, text)
        if _is_settings(path):
            values += (value for name, value in secret_shapes.assignments_in(text) if _is_secret(name, value))
    whole = "\n".join(texts)
    words = {word for word in set(secret_shapes.LONG_WORD.findall(whole)) if _is_private_word(word)}
    return dataclasses.replace(Masker().knowing(values).having_read(whole), private_words=frozenset(words))


def _is_private_word(word: str) -> bool:
    return secret_shapes.is_random_word(word) and not _COMMIT.fullmatch(word)


def _is_secret(name: str, value: str) -> bool:
    return secret_shapes.names_a_secret(name) and not _is_place(value)


def _is_place(value: str) -> bool:
    return bool(_PLACE.fullmatch(value)) and not secret_shapes.looks_random(value)


def _is_settings(path: Path) -> bool:
    """In a log, `tokens: ...` is followed by anything but a secret."""
    return path.suffix.lower() not in (".log", ".jsonl", ".md", ".txt")


def _holds_only_secrets(path: Path, text: str) -> bool:
    if any(project_files.may_hold_keys(name) for name in (path.name, path.parent.name)):
        return True
    return secret_shapes.names_a_secret(path.stem) and len(text.split()) == 1


def secrets_of_file(path: Path, text: str) -> list[str]:
    """If it is named like a key: each value, and each line that has no name."""
    if not _holds_only_secrets(path, text):
        return []
    values = [value for _, value in secret_shapes.assignments_in(text)]
    for line in text.splitlines():
        if setting := _SETTING.fullmatch(line):
            values.append(setting[1].partition(" #")[0].strip().strip("\"',"))
        elif not line.lstrip().startswith(("#", "[", "-----")):
            values.append(line.strip().strip("\"',"))  # It may be the last of a quoted value.
    values += [re.sub(r"\\(.)", r"\1", value) for value in values]
    return [value for value in values if not _is_place(value)]


def _private_paths_in(folder: Path) -> list[Path]:
    """What is named like a key at its top, and what git keeps to itself in the checkout that it lies in."""
    paths = [path for path in _entries(folder) if project_files.may_hold_keys(path.name)]
    if shutil.which("git") and (top := project_files.read_git(folder, "rev-parse", "--show-toplevel")):
        ignored = sorted(project_files.ignored_by_git(Path(top)), key=lambda name: len(name.parts))
        paths += [Path(top, ".git", "config"), *(Path(top, name) for name in ignored)]
    return paths


def _texts_of(paths: list[Path]) -> Iterator[tuple[Path, str]]:
    """Those that are named like keys go first, and then the small ones, as settings are."""
    sizes = {path: size for path, size in _files_in(paths) if size <= _FILE_BYTES_MAX}
    room = _BYTES_MAX
    for path in sorted(sizes, key=lambda path: (not project_files.may_hold_keys(path.name), sizes[path])):
        if (room := room - sizes[path]) < 0:
            return
        with contextlib.suppress(OSError):  # It is not ours to read, or has gone.
            if "\0" not in (text := decode(path.read_bytes(), "replace", any_unicode=True)):
                yield path, text


def _files_in(paths: Iterable[Path]) -> Iterator[tuple[Path, int]]:
    """Each with its size."""
    waiting = deque(dict.fromkeys(paths))
    for _ in range(_ENTRIES_MAX):
        if not waiting:
            return
        path = waiting.popleft()
        if os.path.isfile(path):
            with contextlib.suppress(OSError):
                yield path, path.stat().st_size
        elif not os.path.islink(path) and not project_files.is_made_by_a_program(path):
            waiting += _entries(path)


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []
