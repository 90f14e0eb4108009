"""The environment of a clone's processes. What they install or build stays with that clone."""

import os
import shutil
from pathlib import Path

from canary.runplan.host.environment import virtual_envs
from canary.runplan.host.environment.search_paths import SearchPaths
from canary.runplan.host.git.clone import Clone
from canary.runplan.host.git.command import Git
from canary.runplan.host.git.template import GLOBAL_SETTINGS

# Each names one folder for all checkouts of a project. A verify command would find there what another has built.
_SHARED_BUILD_FOLDERS = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "UV_PROJECT_ENVIRONMENT")
_VIRTUAL_ENV = "venv"


class Environment:
    def __init__(self, checkout: Git) -> None:
        python = _python_on_path()
        has_python_source = bool(checkout.answer("ls-files", "--", "*.py"))
        # In any other project, a virtual environment is on PATH only for its programs, and a clone needs none.
        uses_python = has_python_source or "VIRTUAL_ENV" in os.environ
        self._active_env: Path | None = None
        if uses_python and python and virtual_envs.is_one(python.parent.parent):
            self._active_env = python.parent.parent
        self.search_paths = SearchPaths(checkout, _pythons_to_ask(checkout.cwd, python) if has_python_source else [])

    def provide(self, clone: Clone) -> None:
        """Make what the variables name, unless the clone has it already."""
        self.search_paths.link_renamed_packages(clone)
        if self._active_env and not virtual_envs.is_one(clone.installs / _VIRTUAL_ENV):
            virtual_envs.make(clone.installs / _VIRTUAL_ENV, self._active_env, self.search_paths, clone)

    def variables_for(self, clone: Clone, is_agent: bool) -> dict[str, str]:
        variables = self.search_paths.variables_for(clone)
        for name in _SHARED_BUILD_FOLDERS:
            if (shared := Path(os.environ.get(name, ""))).is_absolute():
                variables[name] = str(clone.installs / (_VIRTUAL_ENV if shared == self._active_env else name))
        if self._active_env:
            users, own = self._active_env / "bin", clone.installs / _VIRTUAL_ENV
            path = os.get_exec_path({**os.environ, **variables})
            entries = [str(own / "bin") if Path(entry).absolute() == users else entry for entry in path]
            variables |= {"VIRTUAL_ENV": str(own), "PATH": os.pathsep.join(entries)}
        if is_agent:  # A project's tests may give git a HOME of their own, which this would overrule.
            variables["GIT_CONFIG_GLOBAL"] = str(clone.git_folder / GLOBAL_SETTINGS)
        return variables


def _python_on_path() -> Path | None:
    found = shutil.which("python") or shutil.which("python3")
    return Path(found).absolute() if found else None


def _pythons_to_ask(root: Path, on_path: Path | None) -> list[Path]:
    """Those that may import the user's own source files."""
    pythons = [folder / "bin/python" for folder in root.iterdir() if virtual_envs.is_one(folder)]
    if on_path and on_path not in pythons:
        pythons.insert(0, on_path)
    return pythons
