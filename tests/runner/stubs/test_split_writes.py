"""The halves of a split write must reach even a busy harness apart, or one that mishandles them would pass."""

import json
import sys

import pytest

from support.common import only_linux

SCENARIO = 'sentinel = false\n[[task]]\nid = "a"\nsteps = [%s, { exit = 0 }]'
SPLIT = '{ stderr = "one.two.", split = true }'
HARNESS = """import os, select, socket, subprocess, sys, time
ours, theirs = os.pipe() if sys.argv[1] == "pipe" else [end.detach() for end in socket.socketpair()]
agent = subprocess.Popen(["claude", "-p", "go"], stdin=subprocess.DEVNULL, stderr=theirs)
os.close(theirs)
%s
print([read.decode() for read in iter(lambda: os.read(ours, 999), b"")])
agent.wait()
"""


def reads(run_scenario, steps, channel, before_reading, **profile_changes):
    command = json.dumps([sys.executable, "-c", HARNESS % before_reading, channel])
    profile = f'name = "loop"\nwork = "iterations"\ncommand = {command}'
    history = run_scenario(SCENARIO % ", ".join(steps), profile, **profile_changes).history
    assert history.seen.ending == "exited"
    return history.seen.last_snapshot.lines[0].text


@pytest.mark.parametrize(
    "channel", ["pipe", pytest.param("socket", marks=only_linux("only Linux tells what is unread in a socket"))]
)
def test_a_busy_harness_gets_the_halves_in_two_reads(run_scenario, channel):
    busy = "select.select([ours], [], []); time.sleep(0.3)"
    assert reads(run_scenario, [SPLIT], channel, busy) == "['one.', 'two.']"


def test_a_harness_that_reads_only_at_the_end_is_not_taken_for_hung(run_scenario):
    assert reads(run_scenario, [SPLIT] * 3, "pipe", "agent.wait()", max_gap_s=1.5) == f"['{'one.two.' * 3}']"
