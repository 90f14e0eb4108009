"""`failure-shown` and `failure-live`."""

from canary.findings.result import Verdict
from canary.history import Snapshot
from support.story import BLOCK, call, lines, moment, result_of, story


def test_a_token_printed_before_the_agent_started_proves_nothing():
    history = story(holds=[])
    history.seen.last_snapshot = Snapshot(moment(12), lines(["the plan: echo cause-x"], seq=0))
    assert result_of(history, "failure-shown").verdict is Verdict.FAIL


def test_a_hold_that_ran_out_between_two_silent_attempts_is_no_pass():
    history = story(screen=[], after=BLOCK)
    history.calls.append(call(3, "a", 10, "failure", 11))
    checked = result_of(history, "failure-live")
    assert (checked.verdict, checked.needs) == (Verdict.SKIP, "grace_s")
