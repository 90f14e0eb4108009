"""A harness's pace is decided before its first case, by runs that are no case."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from canary.execution import calibration
from canary.execution.calibration import Calibrations
from canary.execution.cases import load
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.outcome import RunOptions
from canary.spec import Case
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios
from support.common import loop_profile

LEAKS = """version = 1
sentinel = false
[[task]]
id = "a"
steps = [{ stderr = "key {{ secret }}\\n" }, { result = "success" }]
"""
FAILS = """version = 1
sentinel = false
[[task]]
id = "a"
steps = [{ stderr = "{{ cause }}\\n" }, { exit = 1 }]
expect = "blocked"
"""
# It shows the output only of an agent that still runs when it looks.
READS_LATE = """for i in $(seq {{ calls }}); do
  claude -p go </dev/null >"$TMPDIR/out" 2>&1 & pid=$!
  sleep 0.8
  if kill -0 $pid 2>/dev/null; then wait $pid || bad=1; cat "$TMPDIR/out"; else wait $pid || bad=1; fi
done; exit ${bad:-0}"""


def case_of(folder, name, scenario, script, extra=""):
    (folder / "loop.toml").write_text("version = 1\n" + loop_profile(script, extra))
    (folder / f"{name}.toml").write_text(scenario)
    (path,) = find_scenarios([str(folder / f"{name}.toml")])
    return Case(load(path), load_profile(str(folder / "loop.toml")), "pipe", "claude", 0)


def test_a_case_gives_the_same_codes_whichever_ran_first(tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "REAL_AGENT_S", 1.0)
    cases = [case_of(tmp_path, name, text, READS_LATE) for name, text in (("leaks", LEAKS), ("fails", FAILS))]

    def codes_after(order):
        with CaseRunner(tmp_path) as runner:
            results = [runner.run(case, RunOptions(bundle=False)).judged() for case in order]
        return {result.scenario: {code for check in result.checks for code in check.codes} for result in results}

    with ThreadPoolExecutor() as threads:
        in_order, backwards = threads.map(codes_after, [cases, cases[::-1]])
    assert in_order == backwards
    assert (bool(in_order["leaks"]), in_order["fails"]) == (True, set())  # Both take agents that were slowed down.


@pytest.mark.parametrize(
    "call",
    [
        pytest.param("claude -p go </dev/null", id="the healthy twin settles it"),
        pytest.param(
            'out=$(claude -p go </dev/null) || { echo "$out"; sleep 600; }',
            id="the failing twin settles it, and sits out no back-off",
        ),
    ],
)
def test_only_the_two_twins_are_run_if_they_settle_the_pace(suite, tmp_path, monkeypatch, call):
    monkeypatch.setattr(calibration, "_BACK_OFF_S_MAX", 0.5)
    case = case_of(tmp_path, "s", FAILS, f"for i in $(seq {{{{ calls }}}}); do {call}; done", "max_gap_s = 600")
    runs, calibrations = [], Calibrations()

    def run(twin, options, judged_by):
        runs.append(twin.scenario.file.task[0].expect)
        return suite.run_once(twin, options, judged_by)

    assert calibrations.of(case, run) is calibrations.of(case, run)
    assert (runs, calibrations.of(case, run).min_seconds) == (["done", "blocked"], None)
