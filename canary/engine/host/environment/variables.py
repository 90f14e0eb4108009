"""The environment of a clone's processes. What they install or build stays with that clone."""

import os
import shutil
from pathlib import Path

from canary.engine.host.environment import virtual_envs
from canary.engine.host.environment.search_paths import SearchPaths
from canary.engine.host.git.clone import Clone
from canary.engine.host.git.command import Git
from canary.engine.host.git.template import GLOBAL_SETTINGS

# Each names one folder for all checkouts of a project. A check would find there what another checkout has built.
_SHARED_BUILD_FOLDERS = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "UV_PROJECT_ENVIRONMENT")
_VIRTUAL_ENV = "venv"


class Environment:
    def __init__(self, checkout: Git) -> None:
        self._active_env: Path | None = None
        pythons = []
        if checkout.answer("ls-files", "--", "*.py"):
            pythons = [folder / "bin/python" for folder in checkout.cwd.iterdir() if virtual_envs.is_one(folder)]
            if found := shutil.which("python") or shutil.which("python3"):
                python = Path(found).absolute()
                pythons.insert(0, python)
                self._active_env = python.parent.parent if virtual_envs.is_one(python.parent.parent) else None
        self._search_paths = SearchPaths(checkout, list(dict.fromkeys(pythons)))

    def provide(self, clone: Clone) -> None:
        """Make what the variables name, unless the clone has it already."""
        self._search_paths.link_renamed_packages(clone)
        if self._active_env and not virtual_envs.is_one(clone.installs / _VIRTUAL_ENV):
            virtual_envs.make(clone.installs / _VIRTUAL_ENV, self._active_env)

    def variables_for(self, clone: Clone, is_agent: bool) -> dict[str, str]:
        variables = self._search_paths.variables_for(clone)
        for name in _SHARED_BUILD_FOLDERS:
            if os.path.isabs(os.environ.get(name, "")):
                variables[name] = str(clone.installs / name)
        if self._active_env:
            users, own = self._active_env / "bin", clone.installs / _VIRTUAL_ENV
            path = os.get_exec_path({**os.environ, **variables})
            entries = [str(own / "bin") if Path(entry).absolute() == users else entry for entry in path]
            variables |= {"VIRTUAL_ENV": str(own), "PATH": os.pathsep.join(entries)}
        if is_agent:  # A project's tests may give git a HOME of their own, which this would overrule.
            variables["GIT_CONFIG_GLOBAL"] = str(clone.git_folder / GLOBAL_SETTINGS)
        return variables
