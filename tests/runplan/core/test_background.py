"""Claude's background subagents and commands, in the orders in which Claude Code 2.1 sends their frames."""

import pytest

from canary.runplan.core.messages import Exited, Output
from canary.runplan.core.records import events as ev
from canary.runplan.core.views.display import Display
from support.world import World, error, frame, reply, result, say

INIT = frame(type="system", subtype="init")
WOKEN = {"origin": {"kind": "task-notification"}}


def system(subtype, **fields):
    return frame(type="system", subtype=subtype, **fields)


def started(task_id, task_type="local_agent", background=True):
    return system("task_started", task_id=task_id, task_type=task_type, is_backgrounded=background, description=task_id)


def ended(task_id, status="completed"):
    return system("task_notification", task_id=task_id, status=status)


def subagent_says(text):
    return frame(type="assistant", parent_tool_use_id="t1", message={"content": [{"type": "text", "text": text}]})


def turn(text, **fields):
    return say(text) + result(text, **fields)


HELPER, SERVER = started("helper"), started("dev server", "local_bash")


def play(*steps, settings=""):
    """A step is output, or seconds of quiet."""
    script = {("a", "coder"): [reply(INIT, None)]}
    world = World("a", settings="ladder = []\nreview = false\n" + settings, script=script).start()
    for step in steps:
        if isinstance(step, bytes):
            world.send(Output("a", "stdout", step))
        else:
            world.wait(step, every=1)
    return world


def log_of(world):
    return world.files[world.of(ev.AttemptStarted)[0].log_path]


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([HELPER, turn("Waiting"), 2000, ended("helper"), 60, turn("STATUS: done")], id="before"),
        pytest.param([SERVER, turn("Waiting"), 2000, ended("dev server"), turn("STATUS: done")], id="a command"),
        pytest.param(
            [HELPER, started("b"), turn("Two"), 200, ended("b"), turn("One"), 200, ended("helper"), result()],
            id="between",
        ),
        pytest.param([HELPER, say("Waiting"), 2000, ended("helper"), result("Waiting"), result(**WOKEN)], id="after"),
        pytest.param([HELPER, ended("helper"), turn("Waiting"), INIT, 60, result()], id="ended within the turn"),
        pytest.param([HELPER, result(), 200, subagent_says("STATUS: failed"), ended("helper")], id="done first"),
        pytest.param([turn("Waiting"), subagent_says("Reading"), 60, result()], id="never announced"),
        pytest.param(
            [
                started("helper", background=False),
                system("task_updated", task_id="helper", patch={"is_backgrounded": True}),
                turn("Waiting"),
                200,
                result(),
            ],
            id="sent to the background later",
        ),
    ],
)
def test_an_agent_with_background_work_is_neither_stopped_nor_stalled(steps):
    world = play(*steps).send(Exited("a", 0))
    assert world.outcome() == {"a": "done"}
    assert not any(beat.stalled for beat in world.of(ev.AttemptHeartbeat))


@pytest.mark.parametrize(
    "end",
    [
        ended("helper"),
        system("task_updated", task_id="helper", patch={"status": "killed"}),
        system("background_tasks_changed", tasks=[]),
        system("background_tasks_changed", tasks=[{"task_id": "watcher", "ambient": True}]),
    ],
)
def test_lingering_counts_again_once_the_work_has_ended_and_is_answered(end):
    assert play(HELPER, end, result(), 6).outcome() == {"a": "done"}


def test_a_turn_that_is_due_and_never_comes_is_a_stall():
    (failure,) = play(HELPER, turn("Waiting"), ended("helper"), 1201).of(ev.AttemptFailed)
    assert failure.failure_class == "stalled"
    assert failure.cause.startswith("it had to be stopped after its result: no output for 1200 s")


def test_a_subagent_does_not_speak_for_the_agent():
    own_result = result(parent_tool_use_id="t1")
    world = play(HELPER, say("Waiting"), subagent_says("STATUS: done"), own_result).send(Exited("a", 0))
    assert world.of(ev.AttemptFailed)[0].cause == "exit 0 with no result; it last said: Waiting"
    assert "[subagent] STATUS: done\n" in log_of(world)


@pytest.mark.parametrize(
    ("first", "status", "last", "outcome"),
    [
        ("STATUS: done", "completed", turn("That was the test run. No further action needed."), "done"),
        ("STATUS: done", "stopped", result("", **WOKEN), "done"),
        ("STATUS: done", "completed", turn("STATUS: failed 3 tests"), "agent-error"),
        ("STATUS: done", "completed", turn("It shows 3 failing tests."), "reply-unmarked"),
        ("STATUS: done", "failed", turn("It segfaulted."), "reply-unmarked"),
        ("STATUS: done", "completed", error("API Error: 400"), "agent-error"),
        ("STATUS: failed no key", "completed", turn("All good."), "agent-error"),
        ("STATUS: failed no key", "completed", turn("STATUS: done"), "done"),
    ],
)
def test_a_later_result_decides_unless_it_only_acknowledges_background_work(first, status, last, outcome):
    world = play(HELPER, turn(first), ended("helper", status), INIT, last).send(Exited("a", 0))
    assert world.outcome() == {"a": outcome}


def test_done_with_a_dev_server_left_running_is_done_at_the_announced_time():
    world = play(SERVER, turn("STATUS: done"), 29)
    assert world.outcome() == {"a": "running"}
    notice = "[runplan] the agent waits for its background work (dev server), at most until 30 s after its result\n"
    assert log_of(world).count(notice) == 1
    display = Display()
    printed = [line for record in world.records for shown in display.offer(record) for line in shown.lines]
    assert printed[-1] == "task a waits for its background work (dev server), at most until 30 s after its result"
    world.send(Output("a", "stderr", b"GET /\n")).wait(2)
    assert world.outcome() == {"a": "done"}
    assert world.of(ev.AttemptCompleted)[0].note.endswith("its background work was still running: dev server")


@pytest.mark.parametrize(
    ("steps", "failure_class"),
    [
        ([turn("Waiting"), 6], "reply-unmarked"),
        ([turn("STATUS: failed no key"), 6], "agent-error"),
        ([SERVER, error("API Error: 500"), 31], "agent-error"),
        ([HELPER, turn("Waiting"), 101], "timeout"),
    ],
)
def test_the_cause_says_that_the_agent_was_stopped(steps, failure_class):
    (failure,) = play(*steps, settings="timeout_s = 100").of(ev.AttemptFailed)
    assert failure.failure_class == failure_class
    assert "it had to be stopped after its result" in failure.cause
