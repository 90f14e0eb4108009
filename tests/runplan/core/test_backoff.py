"""Brief trouble at the provider is waited out, and costs no rung."""

import pytest

from canary.runplan.core.messages import Exited, Interrupt, Output
from canary.runplan.core.records import events as ev
from canary.runplan.core.views.display import decide
from support.world import World, error, frame, reply, result

OVERLOAD = reply(error("API Error: 529 Overloaded", api_error_status=529), 1)
THROTTLE = "API Error: Server is temporarily limiting requests (not your usage limit) · Rate limited"
DONE = reply(result())


def codex_fails(message):
    return frame(type="turn.failed", error={"message": message})


@pytest.mark.parametrize(
    ("agent", "output", "is_brief"),
    [
        ("claude", error("Something new", api_error_status=503), True),
        ("claude", error(THROTTLE, api_error_status=429), True),
        ("claude", error("API Error: Connection dropped (ECONNRESET)."), True),
        ("claude", error("API Error: Stream idle timeout - partial response received"), True),
        ("codex", codex_fails("We’re currently experiencing high demand, which may cause temporary errors."), True),
        ("codex", codex_fails("exceeded retry limit, last status: 429 Too Many Requests"), True),
        ("codex", codex_fails("unexpected status 502 Bad Gateway"), True),
        ("claude", error("The overloaded tool has a bad schema", api_error_status=400), False),
        ("claude", result("STATUS: failed the function is overloaded"), False),
        ("claude", error("You've hit your usage limit", api_error_status=429), False),
    ],
)
def test_only_the_providers_passing_trouble_is_waited_out(agent, output, is_brief):
    world = World("a", meta={"preset": agent}, script={("a", "coder"): [reply(output, 1)]}).start()
    assert ([one.action for one in world.of(ev.Decision)] == ["backoff"]) == is_brief
    assert not (is_brief and world.of(ev.UsageLimited))


def test_trouble_that_is_told_on_stderr_alone_is_waited_out():
    world = World("a", script={("a", "coder"): [reply(code=None)]}).start()
    world.send(Output("a", "stderr", b"API Error: 529 Overloaded\n")).send(Exited("a", 1))
    assert [one.action for one in world.of(ev.Decision)] == ["backoff"]


def test_the_waits_grow_and_are_said_and_the_last_blocks_that_task_alone():
    world = World("a", "b", settings="jobs = 1", script={("a", "coder"): [OVERLOAD]}).start()
    assert decide(world.of(ev.Decision)[0]).lines == [
        "task a next: backoff, because the provider's trouble may soon pass: it waits 1 s, and tries again"
    ]
    assert [len(world.wait(seconds).spawns) for seconds in (0.9, 0.2, 2.8, 0.3)] == [1, 2, 2, 3]
    assert world.wait(37).outcome() == {"a": "agent-error", "b": "done"}
    assert [one.wait_ms or one.action for one in world.of(ev.Decision)] == [1000, 3000, 9000, 27000, "quarantine"]


def test_it_costs_no_rung_and_keeps_the_evidence_of_the_work():
    script = {("a", "coder"): [OVERLOAD, DONE, OVERLOAD, DONE], ("a", "check"): [reply(b"E 1 != 2\n", 1), reply()]}
    script["a", "review"] = [OVERLOAD, DONE]
    world = World("a", settings='ladder = ["retry"]\nbackoff_s = [1]', script=script).start().wait(4)
    assert (world.outcome(), len(world.of(ev.FixRung))) == ({"a": "done"}, 1)
    assert "> E 1 != 2" in [spawn.stdin for spawn in world.spawns if spawn.user == "coder"][-1]


def test_an_outage_that_outlasts_the_waits_of_a_reviewer_costs_no_second_coder():
    world = World("a", settings="backoff_s = [1]", script={("a", "review"): [OVERLOAD, OVERLOAD, DONE]}).start().wait(2)
    assert "It is not done again" in world.of(ev.TaskQuarantined)[0].next_actions[-1].description
    assert world.resume(retry=["a"]).outcome() == {"a": "done"}
    assert [spawn.user for spawn in world.spawns] == ["coder", "checks", "review", "review", "checks", "review"]


@pytest.mark.parametrize("seat", ["coder", "review"])
def test_a_task_that_backs_off_into_a_usage_limit_is_blocked_by_its_latest_failure_until_a_resume(seat):
    script = {("a", seat): [OVERLOAD, DONE], ("a", "check"): [reply(b"E 1 != 2\n", 1), reply()]}
    script["b", "coder"] = [reply(code=None), DONE]
    world = World("a", "b", script=script).start()
    world.send(Output("b", "stdout", error("You've hit your usage limit"))).send(Exited("b", 1)).wait(2)
    assert world.outcome() == {"a": "agent-error", "b": "rate-limited"}
    assert world.resume().outcome() == {"a": "done", "b": "done"}


def test_the_fallback_is_used_if_there_is_one():
    settings = '[bindings.default]\nfallback = "spare"\n[bindings.spare]\nmodel = "other"'
    world = World("a", settings=settings, script={("a", "coder"): [OVERLOAD, DONE]}).start().wait(2)
    assert (world.outcome(), world.spawns[1].argv[-2:]) == ({"a": "done"}, ["--model", "other"])


def test_ctrl_c_ends_the_wait_at_once_and_a_resume_goes_on():
    world = World("a", script={("a", "coder"): [OVERLOAD, DONE]}).start().send(Interrupt("SIGINT"))
    assert (world.core.finished, world.outcome()) == (True, {"a": "interrupted"})
    assert world.resume().outcome() == {"a": "done"}
