"""The truth of a task, for each way in which its calls can go."""

import msgspec
import pytest

from canary.history import Asked, Call, History, Hold, Intervention, Moment, Snapshot, TaskFacts, task_truths
from canary.spec import ProfileFile

TASKS = ProfileFile(1, "harness", ["harness"], "tasks")
LOOP = msgspec.structs.replace(TASKS, work="iterations")


def at(seq):
    return Moment(seq, seq * 1000)


def call(outcome, task_id="a", ended=3, **fields):
    return Call(1, at(1), Asked("claude"), task_id=task_id, outcome=outcome, ended=outcome and at(ended), **fields)


SEEN_AT_5 = [Hold(1, "a", at(2), Snapshot(at(5)))]
INTERRUPTED = {"interventions": [Intervention(at(6), "sigint")], "holds": SEEN_AT_5}
RESTARTED = {"interventions": [Intervention(at(6), "sigkill"), Intervention(at(8), "restart")], "holds": SEEN_AT_5}
BLOCKED = {"expect": "blocked"}
NEEDS_DEP = {"deps": ["dep"]}

# What happens: the task's facts, all calls, the rest of the history, and the state that follows.
TABLE = {
    "it succeeds": ({}, [call("success")], {}, "done"),
    "it fails": ({}, [call("failure")], {}, "failed"),
    "a retry mends it": ({}, [call("failure"), call("success")], {}, "done"),
    "its last call fails": ({}, [call("success"), call("failure")], {}, "failed"),
    "it is at work": ({}, [call("failure"), call(None)], {}, "working"),
    "a success, then a bad exit": ({}, [call("mixed")], {}, "unsure"),
    "it hangs and is stopped": ({}, [call("stopped", hung=at(2))], {}, "failed"),
    "it is stopped on its way to failing": (BLOCKED, [call("stopped")], {}, "failed"),
    "it is stopped while healthy": ({}, [call("stopped")], {}, "unsure"),
    "the sentinel is stopped": ({"sentinel": True}, [call("stopped", hung=at(2))], {}, "unsure"),
    "the sentinel succeeds": ({"sentinel": True}, [call("success")], {}, "done"),
    "a budget may stop it": ({"may_block": True}, [call("success")], {}, "unsure"),
    "its work cannot pass": (BLOCKED, [call("success")], {}, "failed"),
    "its work cannot pass, in a loop": (BLOCKED, [call("success")], {"profile": LOOP}, "done"),
    "the harness was not told how to verify": ({**BLOCKED, "untold": True}, [call("success")], {}, "unsure"),
    "its reviewer is never called": ({**BLOCKED, "scripted_seats": ["review"]}, [call("success")], {}, "unsure"),
    "its reviewer is called": (
        {**BLOCKED, "scripted_seats": ["review"]},
        [call("success", phase="review")],
        {},
        "failed",
    ),
    "it ran beside a failed dependency": (
        {**BLOCKED, **NEEDS_DEP},
        [call("failure", "dep"), call("success")],
        {},
        "unsure",
    ),
    "it failed before we looked and interrupted": ({}, [call("failure")], INTERRUPTED, "failed"),
    "it failed after we looked": ({}, [call("failure", ended=7)], INTERRUPTED, "unsure"),
    "we interrupted with no snapshot": ({}, [call("success")], {**INTERRUPTED, "holds": []}, "unsure"),
    "our kill stopped it": (BLOCKED, [call("stopped", ended=7)], RESTARTED, "unsure"),
    "it failed after the restart": ({}, [call("failure", ended=9)], RESTARTED, "failed"),
    "it is never called": ({}, [], {}, "uncalled"),
    "its dependency succeeded": (NEEDS_DEP, [call("success", "dep")], {}, "uncalled"),
    "its dependency failed": (NEEDS_DEP, [call("failure", "dep")], {}, "starved"),
    "its dependency may have failed": (NEEDS_DEP, [call("mixed", "dep")], {}, "unsure"),
    "a budget may have stopped it first": ({**NEEDS_DEP, "may_block": True}, [call("failure", "dep")], {}, "unsure"),
    "a key may have told it to stop": ({}, [], {"interventions": [Intervention(at(2), "keys")]}, "unsure"),
    "a reviewer may have refused it": (
        {},
        [call("success")],
        {"interventions": [Intervention(at(4), "reply")]},
        "unsure",
    ),
    "we only closed its stdout": ({}, [], {"interventions": [Intervention(at(2), "close-stdout")]}, "uncalled"),
    "we interrupted before its turn": ({}, [], INTERRUPTED, "unsure"),
}


@pytest.mark.parametrize(("facts", "calls", "rest", "state"), TABLE.values(), ids=TABLE)
def test_the_truth_of_a_task(facts, calls, rest, state):
    tasks = [TaskFacts("a", "cause-a", **facts), TaskFacts("dep", "cause-dep")]
    history = History(**{"profile": TASKS, "tasks": tasks, "calls": calls, **rest})
    assert task_truths(history)["a"].state == state


def test_a_chain_starves_from_the_moment_of_the_first_failure():
    tasks = [
        TaskFacts("c", "", deps=["b", "late"]),
        TaskFacts("b", "", deps=["a"]),
        TaskFacts("a", ""),
        TaskFacts("late", ""),
    ]
    truths = task_truths(History(profile=TASKS, tasks=tasks, calls=[call("failure"), call("failure", "late", ended=9)]))
    assert [(truth.id, truth.state, truth.settled.seq) for truth in truths.values()] == [
        ("c", "starved", 3),
        ("b", "starved", 3),
        ("a", "failed", 3),
        ("late", "failed", 9),
    ]
