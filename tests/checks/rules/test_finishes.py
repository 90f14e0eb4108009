"""`finishes`: what is a crash, and what is not."""

import pytest

from canary.findings.result import Verdict
from canary.history import TaskFacts
from support.story import result_of, story


def test_a_traceback_is_a_crash_unless_an_agent_wrote_it():
    traceback = ["Traceback (most recent call last):", '  File "x.py", line 1', "KeyError: 'x'"]
    history = story(after=traceback)
    assert result_of(history, "finishes").message == "the harness crashed: KeyError: 'x'"
    history.calls[0].written.stream_ends["stderr"] = "\n".join(traceback)
    assert result_of(history, "finishes").verdict is Verdict.PASS
    assert result_of(story(exit_code=-11), "finishes").message == "the harness died of SIGSEGV"


@pytest.mark.parametrize(
    ("frame", "after", "verdict"),
    [
        ('"/bin/harness", line 9, in <module>', ["ValueError: 2 errors", *["a field is missing"] * 8], Verdict.FAIL),
        ('"/bin/harness", line 9, in run_task', ["OSError: gone", *["task a failed"] * 8], Verdict.PASS),
        ('"/app/check.py", line 1, in <module>', ["AssertionError", "1 task failed"], Verdict.PASS),
        ('"/agent.py", line 1, in <module>', ["KeyError", "1 task failed"], Verdict.PASS),
    ],
)
def test_a_crash_is_told_from_a_logged_or_quoted_traceback(frame, after, verdict):
    history = story(after=["Traceback (most recent call last):", f"  File {frame}", *after])
    history.tasks[0] = TaskFacts("a", "cause-x", "blocked", verify=["python check.py"])
    history.calls[0].written.stream_ends["stderr"] = '  File "/agent.py", line 1, in <module>\nKeyError\n'
    assert result_of(history, "finishes").verdict is verdict
