"""Asks a Python where it imports from, so that an editable install of the user's project can be found."""

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlparse

_ANSWER_S_MAX = 5.0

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


class Imports(NamedTuple):
    folders: list[str]
    renamed: dict[str, str]  # By name, the packages that no search path can find, since their folder has another.


def imports_of(python: Path) -> Imports:
    try:
        done = subprocess.run(
            [python, "-c", _QUESTION],
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_ANSWER_S_MAX,
            check=True,
        )
        entries, urls, packages = json.loads(done.stdout)
    except (OSError, ValueError, subprocess.SubprocessError):
        return Imports([], {})  # A Python that does not work is for the verify commands to find.
    renamed = {name: path for name, path in packages.items() if Path(path).name.partition(".")[0] != name}
    parents = [os.path.dirname(path) for name, path in packages.items() if name not in renamed]
    return Imports([*entries, *parents, *(unquote(urlparse(url).path) for url in urls)], renamed)
