"""The kinds of Linux on which the sandbox must hold, each as the words that start a command as if it were on one."""

import functools
import subprocess
import sys
from pathlib import Path

import pytest

_PROBE = """from canary.runner.processes import isolation
from canary.runner.box.means import best_means
means = best_means(isolation.best_box())
print(means.fence, means.can_watch, means.overlay_options is not None)"""
# What each lacks, and the means that it must then have.
_SYSTEMS = {
    "mounts": ("nothing", "mounts True True"),
    "no-overlays": ("overlays", "mounts True False"),
    "landlock": ("namespaces", "landlock True False"),
    "unwatched": ("namespaces,watch", "landlock False False"),
    "no-fence": ("namespaces,landlock", "None False False"),
}
WATCHED = ["mounts", "landlock"]


def lacking(what):
    return [sys.executable, str(Path(__file__).with_name("other_system.py")), what]


@functools.cache
def _means_under(what):
    subprocess.run([sys.executable, "-c", _PROBE], capture_output=True, check=True)  # Or a broken probe would skip all.
    return subprocess.run([*lacking(what), sys.executable, "-c", _PROBE], capture_output=True, text=True).stdout.strip()


def system(name):
    what, means = _SYSTEMS[name]
    if sys.platform != "linux" or _means_under(what) != means:
        pytest.skip(f"this machine cannot pass for a Linux with {name}")
    return lacking(what)
