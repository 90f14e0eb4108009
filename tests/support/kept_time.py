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
keeper.link.board.polls_may_be_late = sys.argv[2] == 'beside an agent'
sys.exit(subprocess.call(sys.argv[3:]))"""


def on_the_clock(argv, cwd, slowness=0, calm=""):
    """What it prints. With no `calm`, which is `between calls` or `beside an agent`, no timer is ever late."""
    command = [sys.executable, "-c", _UNDER_A_KEEPER, str(slowness), calm, *map(str, argv)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=DEADLINE_S)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr
