"""Turns the search paths that lead to the user's own source files to a clone's, or a check would test the former."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlparse

from canary.engine.host.git.command import Git, GitError

_ANSWER_S_MAX = 5.0
_VARIABLES = ("PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "CPATH")

# An editable install is an entry of `sys.path`, or else an import hook that only its metadata tells of.
_QUESTION = """
import glob, json, sys
files = [name for folder in sys.path if folder for name in glob.glob(glob.escape(folder) + "/*/direct_url.json")]
print(json.dumps([sys.path, [json.load(open(name)) for name in files]]))
"""


class SearchPaths:
    def __init__(self, checkout: Git) -> None:
        self._checkout = checkout
        self._root = checkout.cwd.resolve()
        given = {name: os.environ[name].split(os.pathsep) for name in _VARIABLES if os.environ.get(name)}
        installed = [folder for folder in self._imported_by_python() if self._source_folder(folder)]
        given["PYTHONPATH"] = list(dict.fromkeys([*given.get("PYTHONPATH", ()), *installed]))
        # By variable: each entry, and its place in a clone if it has one.
        self._entries = {name: [(one, self._source_folder(one)) for one in entries] for name, entries in given.items()}

    def environment_for(self, clone: Path) -> dict[str, str]:
        return {
            name: os.pathsep.join(str(clone / place) if place else entry for entry, place in entries)
            for name, entries in self._entries.items()
            if any(place for _, place in entries)
        }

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

    def _imported_by_python(self) -> list[str]:
        python = shutil.which("python") or shutil.which("python3")
        if python is None or not self._checkout.answer("ls-files", "--", "*.py"):
            return []
        try:
            done = subprocess.run(
                [Path(python).absolute(), "-c", _QUESTION],
                cwd="/",
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_ANSWER_S_MAX,
                check=True,
            )
            entries, installs = json.loads(done.stdout)
            editable = [one["url"] for one in installs if one.get("dir_info", {}).get("editable")]
        except (OSError, ValueError, KeyError, subprocess.SubprocessError):
            return []  # A Python that does not work is for the checks to find.
        return [*entries, *(unquote(urlparse(url).path) for url in editable)]
