"""Installs a public harness into a folder of its own, and makes a small project for it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from support.common import BIN, install

NODE_MIN = [22, 13]  # takt and acpx need it.
NODE_FROM_CONDA_FORGE = "nodejs=22"


class Installed(NamedTuple):
    folder: Path
    path: str  # The PATH on which it is found. Nothing of the user's is on it, so no real agent is.


def install_harness(harness, folder, node_folder):
    if harness.registry == "PyPI":
        [requirement] = harness.packages
        commands = [install(folder, requirement, python_for(harness))]
    else:
        npm_install(folder, harness.packages, node_folder)
        commands = [folder / "node_modules/.bin", node_folder]
    return Installed(folder, os.pathsep.join([*map(str, commands), "/usr/bin", "/bin"]))


def python_for(harness):
    """An interpreter's path or, if none is found, a version for uv to download."""
    if harness.python is None:
        return sys.executable
    # pyenv puts a command on PATH for each of its versions, which fails unless that version is selected.
    env = {**os.environ, "PYENV_VERSION": harness.python}
    command = [BIN / "uv", "python", "find", "--system", harness.python]
    found = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return found.stdout.strip() or harness.python


def provide_node(folder):
    """A folder that holds only a `node`: the user's own if that is new enough, and else that of conda-forge."""
    node = shutil.which("node")
    version = subprocess.check_output([node, "-p", "process.versions.node"], text=True)
    if [int(part) for part in version.split(".")] < NODE_MIN:
        micromamba = shutil.which("micromamba") or pytest.skip("needs Node.js 22.13, or micromamba to install it")
        create = [micromamba, "create", "-q", "-y", "-p", folder / "conda", "-c", "conda-forge", NODE_FROM_CONDA_FORGE]
        subprocess.run(create, check=True)
        node = folder / "conda/bin/node"
    (folder / "bin").mkdir()
    (folder / "bin/node").symlink_to(node)
    return folder / "bin"


def npm_install(folder, packages, node_folder):
    env = {**os.environ, "PATH": f"{node_folder}{os.pathsep}{os.environ['PATH']}"}
    command = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", folder, *packages]
    subprocess.run(command, env=env, check=True)


def make_project(harness, installed, folder):
    """A git repository with one commit."""
    shutil.copytree(harness.project, folder)
    git(folder, "init", "--quiet", "--initial-branch", "main")
    git(folder, "config", "user.name", "A User")
    git(folder, "config", "user.email", "user@example.com")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--message", "Start")
    if harness.is_library:
        shutil.copytree(installed.folder / "node_modules", folder / "node_modules", symlinks=True)
        (folder / ".git/info/exclude").write_text("node_modules\n")
    return folder


def git(folder, *words):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *words], cwd=folder, env=env, text=True)
