"""How many cases run at once, in which order, and what they share."""

import json
import sys

import pytest

from canary.execution.commands.grading import cases_in
from canary.execution.scheduling.admission import Usage, extra_starts
from canary.execution.scheduling.machine import Machine
from canary.execution.scheduling.starting_order import expected_seconds, in_starting_order
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios
from support.common import canary, loop_profile

ONE_TASK = 'version = 1\nsentinel = false\n[[task]]\nid = "a"\n'
SLEEPS = Usage(runs=2, wall_s=8.0, cpu_s=0.2)
COMPUTES = Usage(runs=2, wall_s=2.0, cpu_s=1.0)

# Notes each of its starts. A case, which has one call where a twin has three, waits until so many have started.
WAITS_FOR_OTHERS = """import pathlib, subprocess, sys, tempfile, time
notes, calls, wanted = pathlib.Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
tempfile.mkstemp(prefix="case" if calls == 1 else "twin", dir=notes)
time.sleep(float(sys.argv[4]))  # It is a harness that sleeps.
while calls == 1 and len(list(notes.glob("case*"))) < wanted:
    time.sleep(0.1)
for _ in range(calls):
    subprocess.run(["claude", "-p", "go"], stdin=subprocess.DEVNULL)
"""


def run_together(folder, cases, sleep_s, *flags):
    """No case can end before all have started. Returns the exit code and the number of twins."""
    for name in ("notes", "stories"):
        (folder / name).mkdir()
    for number in range(cases):
        (folder / "stories" / f"s{number}.toml").write_text(ONE_TASK)
    command = [sys.executable, "-ISc", WAITS_FOR_OTHERS, str(folder / "notes"), "{{ calls }}", str(cases), str(sleep_s)]
    profile = f'version = 1\nname = "l"\nwork = "iterations"\nmax_gap_s = 40\ncommand = {json.dumps(command)}\n'
    (folder / "loop.toml").write_text(profile + 'sandbox = false\nclock = "real"\nagent.min_seconds = 0\n')
    run = canary("run", "stories", "--engine", "loop.toml", "--io", "pipe", *flags, cwd=folder)
    return run.returncode, len(list((folder / "notes").glob("twin*")))


def test_a_harness_that_sleeps_gets_more_cases_at_once_than_one_that_computes(tmp_path):
    assert run_together(tmp_path, min(2 * int(Machine().cores), 16) + 4, sleep_s=2) == (0, 2)


def test_a_number_is_that_many_at_once_with_one_pair_of_twins_for_all(tmp_path):
    assert run_together(tmp_path, 6, 0, "-n", "6") == (0, 2)


def test_and_no_more(tmp_path):
    script = f"mkdir {tmp_path}/busy || touch {tmp_path}/overlap; claude -p go </dev/null; rmdir {tmp_path}/busy"
    (tmp_path / "loop.toml").write_text("version = 1\n" + loop_profile(script, "sandbox = false"))
    (tmp_path / "s.toml").write_text(ONE_TASK)
    run = canary("run", "s.toml", "--engine", "loop.toml", "-n", "1", cwd=tmp_path)
    assert (run.returncode, (tmp_path / "overlap").exists()) == (0, False)


@pytest.mark.parametrize(
    ("running", "usage", "idle_cores", "since_last_start_s", "starts"),
    [
        pytest.param(4, Usage(), 2.0, 9.0, 0, id="nothing is known yet"),
        pytest.param(4, SLEEPS, 2.0, 0.0, 4, id="idle cores are used"),
        pytest.param(79, SLEEPS, 2.0, 0.0, 1, id="up to what would fill them"),
        pytest.param(4, COMPUTES, 2.0, 9.0, 0, id="a harness that computes fills them already"),
        pytest.param(4, SLEEPS, 0.0, 0.05, 0, id="busy cores, and a run has just started"),
        pytest.param(4, SLEEPS, 0.0, 0.2, 1, id="busy cores still give us our share"),
    ],
)
def test_extra_starts_on_two_cores(running, usage, idle_cores, since_last_start_s, starts):
    assert extra_starts(running, usage, 2, idle_cores, since_last_start_s) == starts


def test_runs_that_only_wait_for_a_cpu_bring_no_more_runs():
    assert [extra_starts(4, SLEEPS, 2, 0.0, 9.0, load) for load in (2, 20)] == [1, 0]


def test_a_short_failure_starts_first_and_then_the_longest():
    names = ["all-succeed", "six-failures", "error-result-exit-0", "error-result-exit-1", "two-failures"]
    cases = cases_in(load_profile("shell-loop"), find_scenarios(names), "both", "auto", 0, (1, 1))
    ordered = in_starting_order(cases)
    assert sorted(case.repeat for case in ordered) == sorted(case.repeat for case in cases)
    assert ordered[0].scenario.name.startswith("error-result")
    last_seconds = [expected_seconds(case) for case in ordered[-5:]]
    assert last_seconds == sorted(last_seconds, reverse=True)
