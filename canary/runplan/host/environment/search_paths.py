"""Turns search paths from the user's own source files to a clone's, or a verify command would test the former."""

import os
from pathlib import Path

from canary.runplan.host.environment.python_imports import imports_of
from canary.runplan.host.git.clone import Clone
from canary.runplan.host.git.command import Git

_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "CPATH")
_LINKS = "renamed-packages"


class SearchPaths:
    def __init__(self, checkout: Git, pythons: list[Path]) -> None:
        self._checkout = checkout
        self._root = checkout.cwd.resolve()
        given = {name: os.environ[name].split(os.pathsep) for name in _VARIABLES if os.environ.get(name)}
        imports = [imports_of(python) for python in pythons]
        installed = [folder for one in imports for folder in one.folders if self.source_folder(folder)]
        given["PYTHONPATH"] = list(dict.fromkeys([*given.get("PYTHONPATH", ()), *installed]))
        # By variable: each entry, and its place in a clone if it has one.
        self._entries = {name: [(one, self.source_folder(one)) for one in entries] for name, entries in given.items()}
        renamed = {name: self.source_folder(path) for one in imports for name, path in one.renamed.items()}
        self._renamed = {name: place for name, place in renamed.items() if place}

    def variables_for(self, clone: Clone) -> dict[str, str]:
        paths = {
            name: [str(clone.path / place) if place else entry for entry, place in entries]
            for name, entries in self._entries.items()
            if any(place for _, place in entries)
        }
        if self._renamed:
            paths.setdefault("PYTHONPATH", []).append(str(clone.installs / _LINKS))
        return {name: os.pathsep.join(entries) for name, entries in paths.items()}

    def link_renamed_packages(self, clone: Clone) -> None:
        for name, place in self._renamed.items():
            link = clone.installs / _LINKS / name
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(clone.path / place)

    def source_folder(self, entry: str) -> Path | None:
        """Its place in the checkout. A virtual environment may lie there too, but git tracks nothing in it."""
        if not os.path.isabs(entry) or not (folder := Path(entry).resolve()).is_relative_to(self._root):
            return None
        place = folder.relative_to(self._root)
        return place if self._checkout.answer("ls-files", "--", f":(literal){place}") else None

    def turned(self, entry: str, clone: Clone) -> str:
        place = self.source_folder(entry)
        return str(clone.path / place) if place else entry
