"""The texts in which a limit, a marker or a plan may be stated. They only suggest what to try."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from canary.errors import InputError
from canary.history.project import ProjectCopy
from canary.runner.workspace.new_files import files_in
from canary.spec.document import read_text

_FILE_BYTES_MAX = 512 << 10
_FILES_MAX = 2000  # The nearest to the project's top are read first.
_BYTES_MAX = 20 << 20
_NAMED_FILES_MAX = 40
_CODE = (".py", ".sh", ".bash", ".zsh", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".pl", ".go", ".php", ".lua")
_SETTINGS = (".toml", ".yaml", ".yml", ".json", ".ini", ".cfg", ".conf", "rc", "config")
# A program reads such a file without its name being in the command.
_READ_BY = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
}


@dataclass(frozen=True)
class Clues:
    command: list[str]  # As it was typed.
    files: dict[str, str]  # The project's small text files, by path.
    named: list[str]  # Those of them that the command names, then those that these name, and so on.
    outside_code: str  # The program's own text, where it is a script outside the project.

    @property
    def code(self) -> str:
        return "\n".join([self.outside_code, *(self.files[name] for name in self.named if self.is_code(name))])

    @property
    def settings(self) -> list[str]:
        """The files that look like settings, and that are named or are in a dot-folder."""
        candidates = (name for name in self.files if name.endswith(_SETTINGS) and not name.startswith(".github/"))
        return [name for name in candidates if name in self.named or name.startswith(".") or self._is_programs(name)]

    def is_code(self, name: str) -> bool:
        is_recipe = any(Path(name).name in names for names in _READ_BY.values())
        return name.endswith(_CODE) or is_recipe or self.files[name].startswith("#!")

    def _is_programs(self, name: str) -> bool:
        return Path(name).stem == Path(self.command[0]).stem


def gather(command: list[str], project: ProjectCopy) -> Clues:
    files = _texts_in(Path(project.path, "work"))
    paths = [shutil.which(command[0]) or command[0], *command[1:]]
    outside = [Path(path) for path in paths if os.path.isfile(path) and os.path.relpath(path) not in files]
    outside_code = "\n".join(_small_text(path) or "" for path in outside)
    start = " ".join([*command, *_READ_BY.get(Path(command[0]).name, ()), outside_code])
    clues = Clues(command, files, _modules_run(command, files), outside_code)
    waiting = [start, *(files[name] for name in clues.named)]
    while waiting and len(clues.named) < _NAMED_FILES_MAX:
        text = waiting.pop(0)
        newly_named = [name for name in files if name not in clues.named and _is_named(name, text, clues)]
        clues.named.extend(newly_named[:_NAMED_FILES_MAX])
        waiting += [files[name] for name in newly_named if clues.is_code(name)]
    return clues


def _modules_run(command: list[str], files: dict[str, str]) -> list[str]:
    """As in `python -m tools.loop`."""
    if "-m" not in command[:-1]:
        return []
    path = command[command.index("-m") + 1].replace(".", "/")
    return [name for name in files if name.removeprefix("src/").startswith((f"{path}.py", f"{path}/"))]


def _is_named(name: str, text: str, clues: Clues) -> bool:
    """By its file name or, for code, by an import."""
    path = Path(name)
    if path.name in text:
        return True
    imports = (f"import {path.stem}", f"{path.stem} import", f"/{path.stem}'", f'/{path.stem}"')
    return clues.is_code(name) and any(one in text for one in imports)


def _texts_in(folder: Path) -> dict[str, str]:
    texts: dict[str, str] = {}
    room = _BYTES_MAX
    for path in sorted(files_in(folder), key=lambda path: (len(path.parts), path))[:_FILES_MAX]:
        text = _small_text(path) if room > 0 and str(path).isprintable() else None
        if text is not None:
            texts[str(path.relative_to(folder))] = text
            room -= len(text)
    return texts


def _small_text(path: Path) -> str | None:
    try:
        text = read_text(path) if path.stat().st_size <= _FILE_BYTES_MAX else None
    except InputError:
        return None
    return None if text is None or "\0" in text else text
