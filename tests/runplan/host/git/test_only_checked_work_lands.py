"""runplan's rule, over seeded real repositories, agents, kills and full disks.

A fresh clone of main passes the plan's checks, and has the work of the tasks that are done and nothing else. Every byte
that an agent wrote can still be had. The user's checkout is as they left it, but for what has landed.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import the_rule
from support.drawn_repository import DEEDS, HABITS, KILLS, drawn

CHOSEN_SEEDS = [243, 320, 388, 404, 440, 720, 766, 888, 924, 956]
SEEDS = range(int(os.environ["GIT_SEEDS"])) if "GIT_SEEDS" in os.environ else CHOSEN_SEEDS
IN_A_MOUNT_NAMESPACE = ["unshare", "--user", "--map-root-user", "--mount"]


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if not drawn(seed).full_disk])
def test_the_rule_holds(project, seed):
    the_rule.check(project, drawn(seed))


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if drawn(seed).full_disk])
def test_the_rule_holds_when_the_disk_fills(tmp_path, seed):
    if sys.platform != "linux" or subprocess.run([*IN_A_MOUNT_NAMESPACE, "true"], check=False).returncode:
        pytest.skip("a small disk needs a mount namespace")
    command = [*IN_A_MOUNT_NAMESPACE, sys.executable, "-m", "support.the_rule", tmp_path, str(seed)]
    assert subprocess.run(command, cwd=Path(__file__).parents[3], check=False).returncode == 0


def test_the_chosen_seeds_have_every_habit_every_deed_and_every_kind_of_kill():
    cases = [drawn(seed) for seed in CHOSEN_SEEDS]
    assert {habit for case in cases for habit in case.habits} == set(HABITS)
    assert {name for case in cases for name in case.deeds.values()} == set(DEEDS)
    assert {kill["STRIKE"] for case in cases for kill in case.kills} == set(KILLS)
    assert any(case.key_is_locked for case in cases)
    assert any(case.full_disk for case in cases)
