"""Notices that Python would import the user's checkout where a check means to test a task's worktree."""

import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlparse

from canary.engine.host.git import answer_of

_ANSWER_S_MAX = 5.0

# An editable install is an entry of `sys.path`, or else an import hook that only its metadata tells of.
_QUESTION = """
import glob, json, sys
files = [name for folder in sys.path if folder for name in glob.glob(glob.escape(folder) + "/*/direct_url.json")]
print(json.dumps([sys.path, [json.load(open(name)) for name in files]]))
"""


def warnings_for(root: str) -> list[str]:
    if not answer_of(root, "ls-files", "--", "*.py"):
        return []
    python = shutil.which("python") or shutil.which("python3")
    if python is None:
        return []
    for folder in _imported_from(str(Path(python).absolute())):
        # A virtual environment may lie in the checkout too, but git tracks nothing in it.
        if folder.is_relative_to(Path(root).resolve()) and answer_of(folder, "ls-files", "--", "*.py"):
            return [
                f"{python} imports from {folder}, as after an editable install, so a check may test your checkout "
                "and not the task's work. Give each worktree an environment of its own with `setup` in runplan.toml, "
                "or start the checks with PYTHONPATH set to the worktree's source"
            ]
    return []


def _imported_from(python: str) -> list[Path]:
    try:
        done = subprocess.run(
            [python, "-c", _QUESTION],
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
    folders = [*entries, *(unquote(urlparse(url).path) for url in editable)]
    return [Path(folder).resolve() for folder in folders if folder]
