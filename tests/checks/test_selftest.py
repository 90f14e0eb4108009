"""The self-test's own judgement. The broken engines themselves are run by `canary selftest`, which tox calls."""

import subprocess
import sys

from canary.checks import CHECKS
from canary.model.broken import broken_engines
from canary.model.finding import Finding, Result, Verdict
from canary.report import matrix
from canary.sim.invariants import INVARIANTS
from support.common import canary

ONE_OF_TWO_MISSTATED = """from canary.cli import main
from canary.execution import selftest
engines = selftest.broken_engines()
misstated = engines["seq-gap"]._replace(reason="other words")
selftest.broken_engines = lambda: {"seq-gap": misstated, "usage-summed": engines["usage-summed"]}
main.main(["selftest"])
"""


def result(*failures, engine="broken"):
    checks = [Finding(check=check, verdict=Verdict.FAIL, message=message) for check, message in failures]
    verdict = Verdict.FAIL if checks else Verdict.PASS
    return Result(engine=engine, scenario="s", io="pipe", agent="claude", verdict=verdict, checks=checks)


def test_every_check_has_a_broken_engine():
    assert {engine.check for engine in broken_engines().values()} == {*CHECKS, *INVARIANTS}
    assert (len(CHECKS), len(broken_engines()) >= 25) == (19, True)


def test_a_catch_counts_only_by_the_right_check_for_the_right_reason_and_alone():
    engine = broken_engines()["missing-flush"]
    right = (engine.check, engine.reason)
    outcomes = [result(right), result(), None, result((engine.check, "other")), result(("finishes", engine.reason))]
    rows = [matrix.Row(engine, outcome) for outcome in [*outcomes, result(right, ("finishes", "hung"))]]
    assert [row.ok for row in rows] == [True, False, False, False, False, False]
    text = "\n".join(matrix.Matrix(rows, list(CHECKS), [result(("finishes", "hung"), engine="sound")]).lines())
    assert (text.count("WRONG: "), "FALSE ALARM on sound" in text, "1 of 6 broken" in text) == (5, True, True)
    below = text.partition("X: the check caught it")[2]
    assert [below.count(words) for words in ("WRONG missing-flush", "no check failed", "not judged")] == [5, 1, 1]
    report = matrix.Matrix(rows[:1], list(CHECKS), []).as_table()
    assert (report["version"], report["engines"][0]["name"], report["engines"][0]["caught_by"]) == (
        1,
        engine.name,
        [engine.check],
    )


def test_only_a_case_that_went_otherwise_is_explained_and_leaves_its_bundle(tmp_path):
    done = subprocess.run([sys.executable, "-c", ONE_OF_TWO_MISSTATED], cwd=tmp_path, capture_output=True, text=True)
    (bundle,) = (tmp_path / ".canary").iterdir()
    below = done.stdout.partition("X: the check caught it")[2]
    assert (done.returncode, "usage-summed" in below) == (1, False)
    assert "WRONG seq-gap: in all-succeed, journal-sound alone must fail, with: other words" in below
    assert ("journal-sound: seq has a gap" in below, f"bundle: {bundle}" in below) == (True, True)
    assert "seq has a gap" in canary("repro", bundle, cwd=tmp_path).stdout


def test_a_pty_hides_a_missing_flush_and_a_pipe_shows_it(run_scenario):
    assert run_scenario("quarantine-live", "missing-flush", io="pty").result.verdict is Verdict.PASS
    (defect,) = run_scenario("quarantine-live", "missing-flush", io="pipe").result.defects
    assert (defect.check, defect.message) == ("failure-live", "the cause of t2 was shown only after the hold ended")
