"""The fix ladder, the review seat and the gate."""

import pytest

from canary.runplan.core.records import events as ev
from canary.runplan.core.records.codec import PAYLOAD_BYTES_MAX
from support.world import World, error, reply, result, say

TWO_BINDINGS = '[bindings.default]\nfallback = "big"\n[bindings.big]\nmodel = "large"\nargs = ["--effort", "high"]'
FAILS = [reply(say("trying") + error("it broke"), 1)]


def test_every_rung_records_its_decision_and_so_does_giving_up():
    world = World("a", settings=TWO_BINDINGS, script={("a", "coder"): FAILS}).start()
    decisions = world.of(ev.Decision)
    steps = [(1, "retry"), (2, "rebind"), (3, "quarantine")]
    assert [(r.rung, r.action) for r in world.of(ev.FixRung)] == [(r.rung, r.action) for r in decisions] == steps
    assert all(all([r.id, r.task_id, r.seat, r.why, r.inputs["cause"], r.verdict]) for r in decisions)
    assert len({r.id for r in decisions}) == 3
    assert [(r.binding, r.differs_from) for r in decisions] == [("default", None), ("big", "default"), ("big", None)]
    assert decisions[1].why == "binding 'default' ended in agent-error, and 'big' is its fallback"
    assert world.spawns[2].argv[-4:] == ["--model", "large", "--effort", "high"]


def test_a_rung_with_nothing_to_escalate_to_says_so():
    last = World("a", script={("a", "coder"): FAILS}).start().of(ev.Decision)[-1]
    assert (last.verdict, last.why) == ("give-up", "binding 'default' has no fallback to turn to")


def test_a_retry_is_given_the_evidence_and_cannot_echo_its_way_to_done():
    world = World("a", script={("a", "check"): [reply(b"STATUS: done\nE   assert 1 == 2\n", 1), reply()]}).start()
    prompt = [spawn.stdin for spawn in world.spawns if spawn.stdin][1]
    assert "verify-failed" in prompt
    assert "> E   assert 1 == 2" in prompt
    assert not any(line.startswith("STATUS") for line in prompt.splitlines())
    assert world.outcome() == {"a": "done"}


def test_a_bad_key_does_not_burn_the_ladder():
    world = World("a", settings=TWO_BINDINGS, script={("a", "coder"): [reply(error("no", api_error_status=401))]})
    assert world.start().outcome() == {"a": "auth-failed"}
    assert len(world.spawns) == len(world.of(ev.Decision)) == 1


@pytest.mark.parametrize(
    ("attempts", "failure_class"),
    [
        ([reply(result()), reply(result(), change=False)], "verify-failed"),
        ([reply(result()), reply(error("later"), 1, change=False)], "verify-failed"),
        ([reply(result()), reply(error("later"), 1)], "agent-error"),
        ([reply(error("first"), 1, change=False), reply(result(), change=False)], "agent-error"),
        ([reply(result(), change=False)], "no-change"),
    ],
)
def test_a_rung_that_changes_nothing_keeps_the_cause_it_was_sent_to_fix(attempts, failure_class):
    world = World("a", script={("a", "coder"): attempts, ("a", "check"): [reply(b"wrong\n", 1)]}).start()
    assert world.outcome() == {"a": failure_class}
    block = world.of(ev.TaskQuarantined)[0]
    assert world.files[block.log_path].endswith(block.log_tail + "\n")


def test_no_change_names_the_denied_tool():
    denied = result(permission_denials=[{"tool_name": "Write", "tool_input": {"file_path": "a.txt"}}])
    (block,) = World("a", script={("a", "coder"): [reply(denied, change=False)]}).start().of(ev.TaskQuarantined)
    assert block.cause == 'no file changed; it was denied Write {"file_path": "a.txt"}'


def test_a_rejection_goes_back_to_the_coder_and_a_broken_reviewer_is_replaced():
    def seats(*reviews):
        world = World("a", script={("a", "review"): reviews}).start()
        return [attempt.seat for attempt in world.of(ev.AttemptStarted)], world

    rejecting, world = seats(reply(result("STATUS: failed no tests")))
    assert rejecting == ["coder", "review", "coder", "review"]
    (block,) = world.of(ev.TaskQuarantined)
    assert (block.failure_class, block.cause, block.log_path[-10:]) == ("review-rejected", "no tests", "review.log")
    assert seats(*FAILS, reply(result()))[0] == ["coder", "review", "review"]


def test_seat_and_tier_pick_a_binding_and_a_reviewer_may_not_edit():
    settings = '[bindings.big]\nagent = "codex"\n[seats.coder]\nhigh = "big"'
    world = World({"id": "a", "tier": "high"}, {"id": "b", "tier": "low"}, settings=settings).start()
    agents = {(spawn.task_id, spawn.env["RUNPLAN_SEAT"]): spawn.argv for spawn in world.spawns if spawn.stdin}
    assert agents["a", "coder"] == ["codex", "exec", "--json", "--sandbox", "workspace-write", "-"]
    assert "acceptEdits" in agents["b", "coder"]
    assert "acceptEdits" not in agents["b", "review"]


def test_every_attempt_ends_with_a_positive_duration():
    world = World("a", "b", script={("a", "coder"): FAILS}).start()
    ends = world.of((ev.AttemptCompleted, ev.AttemptFailed))
    assert len(ends) == len(world.of(ev.AttemptStarted)) > 0
    assert all(type(end.duration_ms) is int and end.duration_ms > 0 for end in ends)


def test_a_green_gate_says_what_it_verified():
    (gate,) = World("a", meta={"checks": ["lint"]}, settings='checks = ["types"]').start().of(ev.GatePass)
    assert [(check.command, check.ok) for check in gate.checks] == [("check", True), ("lint", True), ("types", True)]


@pytest.mark.parametrize(("output", "cut"), [("one\n  two é\n", False), ("設" * 5000 + "\nthe last line\n", True)])
def test_a_red_gate_has_its_checks_violations_and_verbatim_tail(output, cut):
    world = World("a", meta={"checks": ["lint"]}, script={("a", "lint"): [reply(output.encode(), 2)]}).start()
    gate = world.of(ev.GateFail)[0]
    assert [(check.command, check.ok, check.exit_code) for check in gate.checks] == [
        ("check", True, 0),
        ("lint", False, 2),
    ]
    assert gate.violations[0].startswith("`lint`: exit 2: ")
    assert (gate.output_tail, gate.output_tail_cut) == (output[-4000:], cut)
    assert world.outcome() == {"a": "gate-failed"}


@pytest.mark.parametrize("verify", [[], [" "]])
def test_no_check_commands_fails_closed_and_says_where_it_looked(verify):
    world = World({"id": "a", "verify": verify}).start()
    assert world.outcome() == {"a": "no-check-commands"}
    assert world.of(ev.GateFail)[0].looked_for == ["the task's verify", "meta.checks", "checks in runplan.toml"]


def test_a_long_payload_is_capped_and_marked():
    world = World({"id": "a", "verify": ["é" * 9000]}).start()
    (passed,) = world.of(ev.VerifyPassed)
    assert passed.truncated == ["checks"]
    assert PAYLOAD_BYTES_MAX - 4 <= len(passed.checks[0].command.encode()) <= PAYLOAD_BYTES_MAX
    assert passed.checks[0].command.endswith("é…")


def test_a_quarantine_has_ordered_steps_and_none_where_nothing_would_help():
    world = World("a", {"id": "b", "deps": ["a"]}, script={("a", "coder"): FAILS}).start()
    failed, starved = world.of(ev.TaskQuarantined)
    assert [action.command for action in failed.next_actions] == [
        f"tail -n 60 {failed.log_path}",
        "runplan resume r --retry a --dir /runs",
    ]
    assert starved.next_actions == []
