"""Runs the product with Linux's own mechanisms switched off. On another system, it runs as it is."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

LIKE_MACOS = Path(__file__).parent / "like_macos"
# macOS has no `setsid`.
SETSID = "perl -MPOSIX -e 'setsid; exec @ARGV'"


def variables(folder, path):
    """What to add to an environment whose PATH is `path`."""
    if sys.platform != "linux":
        return {}
    return {"PYTHONPATH": str(LIKE_MACOS), "PATH": f"{path}:{folder}/like-macos"}


def _orphans_go_to_process_1():
    orphan = psutil.Process(int(subprocess.check_output(["sh", "-c", "sleep 60 >/dev/null 2>&1 & echo $!"])))
    parent = orphan.ppid()
    orphan.kill()
    return parent == 1


needs_plain_orphans = pytest.mark.skipif(
    not _orphans_go_to_process_1(), reason="here another process adopts orphans, which none does on macOS"
)
