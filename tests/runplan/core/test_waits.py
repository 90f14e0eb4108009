"""No money is burnt, and no wait is silent or held against an agent."""

import os
import signal
import time

from canary.runplan.core import messages as msg
from canary.runplan.core.errors import RunplanError
from canary.runplan.core.records import events as ev
from canary.runplan.core.settlement import settle
from support.common import pid_in, until
from support.world import World, error, fold, frame, reply, result

REJECTED = frame(type="rate_limit_event", rate_limit_info={"status": "rejected", "resetsAt": 1_800_003_600})
AT_THE_LIMIT = reply(REJECTED + error("You've hit your limit"), 1)
WORKS = reply(result())


def agents_started(world):
    return [(record.task_id, record.phase) for record in world.of(ev.AttemptStarted)]


def test_at_a_usage_limit_nothing_more_starts_and_a_plain_resume_does_it_all():
    script = {("a", "coder"): [AT_THE_LIMIT, WORKS]}
    world = World("a", "b", "c", {"id": "d", "deps": ["a"]}, settings="jobs = 2\nladder = []", script=script).start()
    assert agents_started(world) == [("a", "coder"), ("b", "coder")]
    assert world.outcome() == {"a": "rate-limited", "b": "pending", "c": "pending", "d": "dependency-blocked"}
    (finished,) = world.of(ev.RunFinished)
    assert "usage limit of claude, which resets 2027-01-15T09:00:00.000Z" in finished.summary
    assert finished.resume == "runplan resume r --dir /runs"

    assert set(world.resume().outcome().values()) == {"done"}
    assert agents_started(world).count(("b", "coder")) == 1


def test_a_reviewer_at_the_limit_does_not_cost_the_work():
    world = World("a", script={("a", "review"): [AT_THE_LIMIT, WORKS]}).start().resume()
    assert (world.outcome(), agents_started(world)) == (
        {"a": "done"},
        [("a", "coder"), ("a", "review"), ("a", "review")],
    )


def test_one_agents_limit_does_not_stop_another_agent():
    limit = frame(type="turn.failed", error={"message": "You've hit your usage limit. Try again at 7:05 PM."})
    settings = 'jobs = 1\nbindings.other.agent = "codex"\nseats.odd = "other"'
    tasks = ({"id": "a", "seat": "odd"}, {"id": "b", "seat": "odd"}, "c")
    world = World(*tasks, settings=settings, script={("a", "odd"): [reply(limit, 1)]}).start()
    assert world.outcome() == {"a": "rate-limited", "b": "pending", "c": "done"}
    assert [(record.agent, record.resets) for record in world.of(ev.UsageLimited)] == [("codex", "at 7:05 PM")]


def test_a_silent_check_is_said_once_and_once_when_it_speaks():
    world = World("a", settings="stall_s = 1", script={("a", "check"): [reply(b"Watching\n", None)]}).start().wait(5)
    assert [(r.stalled, r.command, r.last_line) for r in world.of(ev.CheckStalled)] == [(True, "check", "Watching")]
    assert settle(fold(world.records), alive=True).tasks[0].waits_for == "`check`, which is silent"
    world.send(msg.Output("a", "stdout", b"more\n"))
    assert [r.stalled for r in world.of(ev.CheckStalled)] == [True, False]
    assert settle(fold(world.records), alive=True).tasks[0].waits_for is None


def two_offers(balance_usd):
    spends = [reply(error("", subtype="error_max_budget_usd", total_cost_usd=1.07), 1), WORKS]
    settings = f"budget_usd = 1\nmoney = {{ balance_usd = {balance_usd}, ceiling_usd = 1 }}"
    world = World("a", "b", settings=settings, script={("a", "coder"): spends, ("b", "coder"): spends}).start()
    return world.send(msg.Approve("", "r.a1"))


def test_an_offer_is_lowered_to_what_the_balance_still_covers():
    world = two_offers(1.5)
    assert [(r.approval_id, r.amount_usd) for r in world.of(ev.ApprovalRevised)] == [("r.a2", 0.5)]
    world.send(msg.Approve("", "r.a2", amount_usd=1))
    assert isinstance(world.answers[-1], RunplanError)
    assert world.answers[-1].next_actions[0].command == "runplan approve r.a2 --dir /runs"
    assert world.send(msg.Approve("", "r.a2")).outcome() == {"a": "done", "b": "done"}


def test_an_offer_that_nothing_is_left_for_is_closed_and_the_run_ends():
    world = two_offers(1)
    assert world.outcome() == {"a": "done", "b": "budget-exhausted"}
    assert world.of(ev.RunFinished)[0].summary == "1 of 2 tasks done; blocked: b; spent $2.14"


def test_a_decision_that_is_taken_back_while_git_is_asked_starts_no_agent():
    world = World({"id": "a", "requires_decision": "May it?"}).start()
    effects = world.core.step(msg.Approve("", "r.a1"), world.now)
    effects += world.core.step(msg.Approve("", "r.a1", revoke=True), world.now)
    assert (world._settle(effects).outcome(), world.spawns) == ({"a": "review-rejected"}, [])


def test_the_run_and_status_say_what_was_spent_and_who_is_waited_for(project):
    project.plan("a", settings="budget_usd = 1\nmoney = { balance_usd = 5, ceiling_usd = 1 }")
    project.agent("a", """work; succeed '"total_cost_usd":1.07'""")
    live = project.start()
    live.expect(r"task a is out of budget: it has spent \$1\.07[^\0]*approve: ")
    status = project.runplan("status").stdout
    assert "task a waits for a person: spend $1 more?" in status
    assert ("task a spent $1.07" in status, project.status()["spentUsd"]) == (True, 1.07)


def test_time_in_which_the_runplan_was_frozen_counts_against_no_limit(project):
    project.plan("a", settings="ladder = []\nreview = false")
    project.agent("a", "hold gate; work; succeed")
    live = project.start("run", "plan.jsonl", "--timeout", "4")
    agent = pid_in(project.fake / "gate.pid")
    pids = [live.process.pid, agent]
    limit_is_past = time.monotonic() + 4.5
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    until(lambda: time.monotonic() > limit_is_past)
    for pid in pids:
        os.kill(pid, signal.SIGCONT)
    assert live.get("/runs/current").json()["status"] == "running"
    project.release("gate")
    assert live.finish() == 0


def test_a_wave_is_not_over_while_its_task_waits_for_the_reset():
    settings = 'bindings.other.agent = "codex"\nseats.odd = "other"'
    tasks = ({"id": "a", "wave": 1}, {"id": "b", "wave": 2, "seat": "odd"})
    old_wording = reply(error("Claude AI usage limit reached|1800003600"), 1)
    world = World(*tasks, settings=settings, script={("a", "coder"): [old_wording]}).start()
    assert (agents_started(world), world.of(ev.UsageLimited)[0].resets) == (
        [("a", "coder")],
        "2027-01-15T09:00:00.000Z",
    )


def test_the_decision_of_a_paused_task_has_been_used():
    script = {
        ("a", "coder"): [reply(result(), None)],
        ("b", "coder"): [reply(code=None)],
        ("c", "coder"): [reply(code=None)],
    }
    world = World({"id": "a", "requires_decision": "May it?"}, "b", "c", script=script).start()
    world.send(msg.Approve("", "r.a1")).send(msg.Output("b", "stdout", AT_THE_LIMIT[0])).send(msg.Exited("b", 1))
    world.send(msg.Exited("a", 0)).send(msg.Approve("", "r.a1", revoke=True))
    assert (len(world.of(ev.TaskPaused, "a")), "cannot be revoked" in world.answers[-1].message) == (1, True)
