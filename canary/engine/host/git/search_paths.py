"""Turns the search paths that lead to the user's own source files to a clone's, or a check would test the former."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlparse

from canary.engine.host.git.clone import Clone
from canary.engine.host.git.command import Git, GitError

_ANSWER_S_MAX = 5.0
_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "CPATH")

_LINKS = "renamed-packages"  # Among a clone's notes.

# An editable install is an entry of `sys.path`, or else an import hook that only its metadata tells of.
_QUESTION = """
import glob, importlib.util, json, os, sys
files = [name for folder in sys.path if folder for name in glob.glob(glob.escape(folder) + "/*/direct_url.json")]
urls, packages = [], {}
for file in files:
    install, listing = json.load(open(file)), os.path.join(os.path.dirname(file), "top_level.txt")
    if install.get("dir_info", {}).get("editable"):
        urls.append(install["url"])
        for name in open(listing).read().split() if os.path.exists(listing) else []:
            spec = name.isidentifier() and importlib.util.find_spec(name)
            if spec and spec.has_location:
                packages[name] = os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin
print(json.dumps([sys.path, urls, packages]))
"""


class _Imports(NamedTuple):
    folders: list[str]
    renamed: dict[str, str]  # By name, the packages that no entry of a search path can find: their folder has another.


class SearchPaths:
    def __init__(self, checkout: Git) -> None:
        self._checkout = checkout
        self._root = checkout.cwd.resolve()
        given = {name: os.environ[name].split(os.pathsep) for name in _VARIABLES if os.environ.get(name)}
        imports = self._imported_by_python()
        installed = [folder for folder in imports.folders if self._source_folder(folder)]
        self._renamed = {name: place for name, path in imports.renamed.items() if (place := self._source_folder(path))}
        given["PYTHONPATH"] = list(dict.fromkeys([*given.get("PYTHONPATH", ()), *installed]))
        # By variable: each entry, and its place in a clone if it has one.
        self._entries = {name: [(one, self._source_folder(one)) for one in entries] for name, entries in given.items()}

    def environment_for(self, clone: Clone) -> dict[str, str]:
        paths = {
            name: [str(clone.path / place) if place else entry for entry, place in entries]
            for name, entries in self._entries.items()
            if any(place for _, place in entries)
        }
        if self._renamed:
            paths.setdefault("PYTHONPATH", []).append(str(clone.notes / _LINKS))
        return {name: os.pathsep.join(entries) for name, entries in paths.items()}

    def link_renamed_packages(self, clone: Clone) -> None:
        for name, place in self._renamed.items():
            link = clone.notes / _LINKS / name
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(clone.path / place)

    def refuse_links_to_source(self, clone: Path, names: Iterable[str]) -> None:
        """In a workspace, the user's `node_modules` has links to their own packages. No path can be turned there."""
        for name in (name for name in names if os.path.islink(clone / name)):
            inner = [*(clone / name).glob("*"), *(clone / name).glob("@*/*")]
            if link := next((path for path in inner if path.is_symlink() and self._source_folder(str(path))), None):
                problem = f"in the linked {name}, {link.name} leads to your own {self._source_folder(str(link))}"
                raise GitError(f"{problem}, which a check would test: have `setup` install it, or `cp -RP` it", "setup")

    def _source_folder(self, entry: str) -> Path | None:
        """A virtual environment may lie in the checkout too, but git tracks nothing in it."""
        if not os.path.isabs(entry) or not (folder := Path(entry).resolve()).is_relative_to(self._root):
            return None
        place = folder.relative_to(self._root)
        return place if self._checkout.answer("ls-files", "--", f":(literal){place}") else None

    def _imported_by_python(self) -> _Imports:
        python = shutil.which("python") or shutil.which("python3")
        if python is None or not self._checkout.answer("ls-files", "--", "*.py"):
            return _Imports([], {})
        try:
            done = subprocess.run(
                [Path(python).absolute(), "-c", _QUESTION],
                cwd="/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_ANSWER_S_MAX,
                check=True,
            )
            entries, urls, packages = json.loads(done.stdout)
        except (OSError, ValueError, subprocess.SubprocessError):
            return _Imports([], {})  # A Python that does not work is for the checks to find.
        renamed = {name: path for name, path in packages.items() if Path(path).name.partition(".")[0] != name}
        parents = [os.path.dirname(path) for name, path in packages.items() if name not in renamed]
        return _Imports([*entries, *parents, *(unquote(urlparse(url).path) for url in urls)], renamed)
