import re
from typing import get_args

from canary.checks import CHECKS
from canary.execution.cases import load
from canary.runplan.core.records.events import FailureClass
from canary.spec.scenario_loader import find_scenarios
from support.common import SHARED, needs_shared

SCENARIOS = [load(path).file for path in find_scenarios([])]


def test_every_failure_class_and_every_check_has_a_scenario():
    assert {task.failure_class for scenario in SCENARIOS for task in scenario.task} >= set(get_args(FailureClass))
    # What `policy-kept` tests is stated by a profile, so no scenario is there for it.
    by_variations = {"steps-honest", "flags-kept", "progress-live"}
    proved = {check for scenario in SCENARIOS for check in scenario.proves}
    assert proved == set(CHECKS) - {"policy-kept", *by_variations}


def test_an_interrupted_task_gets_that_class(run_scenario):
    lines = [line.text for line in run_scenario("stubborn-agent-ctrl-c", io="pty").history.seen.last_snapshot.lines]
    assert any(line.startswith("task stubborn blocked: interrupted (the run was stopped by SIGINT") for line in lines)


@needs_shared
def test_every_reported_fault_has_a_scenario_for_its_check():
    rows = re.findall(r"\| `([\w-]+)` \| \[report\]\((\S+)\) \|", (SHARED / "faults.md").read_text())
    covered = {(check, scenario.source) for scenario in SCENARIOS for check in scenario.proves}
    assert len(rows) > 35
    assert {source for _, source in rows} <= {source for _, source in covered}
    # Where a clean start is one right outcome, there may be no failure to show, so that check may skip.
    (nested,) = [scenario.source for scenario in SCENARIOS if "CLAUDECODE" in scenario.env]
    assert [row for row in rows if row not in covered] == [("failure-shown", nested)]
