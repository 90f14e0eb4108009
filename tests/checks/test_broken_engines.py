"""Each check is watched failing, for the stated reason, on an engine that is nearly right."""

import pytest

from canary.checks import CHECKS
from canary.model.finding import Verdict
from canary.model.profile_loader import broken_engines
from support.common import findings

CAUGHT = {
    "cause-swallowed": ("failure-shown", "the cause of t2 never reached the terminal"),
    "missing-flush": ("failure-live", "the cause of t2 was shown only after the hold ended"),
    "block-only-in-recap": ("failure-block", "t2 was explained only after the hold ended"),
    "head-for-tail": ("failure-block", "the block of t2 has a tail that is not the end of its log"),
    "block-twice": ("failure-block", "t2 got 2 failure blocks"),
    "wrong-class": ("failure-block", "the block of t2 has class timeout, not agent-error"),
    "log-missing": ("failure-block", "the block of t2 names a log that does not exist"),
    "transcript-at-exit": ("transcript-live", "the transcript of sentinel (running) lacked what the agent had"),
    "line-without-record": ("journal-superset", "a printed line had no record during the hold"),
    "journal-at-exit": ("journal-superset", "printed lines had no record during the hold"),
    "exit-0-on-partial": ("exit-honest", "it exited 0 although t2 was blocked"),
    "hangs-after-block": ("finishes", "the engine hung"),
    "crashes-in-recap": ("finishes", "the engine crashed"),
}


def test_every_check_has_a_broken_engine_and_every_broken_engine_a_check():
    assert {check for check, _ in CAUGHT.values()} == set(CHECKS)
    assert set(CAUGHT) == set(broken_engines())


@pytest.mark.parametrize("engine", CAUGHT)
def test_a_broken_engine_is_caught(run_scenario, engine):
    check, reason = CAUGHT[engine]
    finding = findings(run_scenario("quarantine-live", engine, max_gap_s=5))[check]
    assert finding.verdict is Verdict.FAIL
    assert reason in finding.message


def test_a_pty_hides_a_missing_flush(run_scenario):
    assert run_scenario("quarantine-live", "missing-flush", io="pty").result.verdict is Verdict.PASS
