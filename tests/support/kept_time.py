"""Runs a command whose time a keeper keeps, with no case around it."""

import subprocess
import sys

import pytest

from canary.findings.box import Box
from canary.runner.clock.trial import can_keep_time
from support.common import DEADLINE_S

needs_the_clock = pytest.mark.skipif(not can_keep_time(Box()), reason="this system does not let us skip time")

_UNDER_A_KEEPER = """import subprocess, sys, time
from canary.runner.clock import keeper
keeper.slowness_now = lambda: int(sys.argv[1])
keeper.go_on_under_a_keeper()
keeper.link.board.calm_since = time.monotonic_ns() if sys.argv[2] else 0
keeper.link.board.exact_for = 60 * 10**9
sys.exit(subprocess.call(sys.argv[3:]))"""


def on_the_clock(argv, cwd, slowness=0, may_be_late=False):
    """What it prints."""
    command = [sys.executable, "-c", _UNDER_A_KEEPER, str(slowness), "yes" * may_be_late, *map(str, argv)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=DEADLINE_S)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr
