"""Spending approval, and tasks that wait for a decision."""

import os
import shlex

import pytest

from canary.runplan.core import messages as msg
from canary.runplan.core.errors import RunplanError
from canary.runplan.core.records import events as ev
from canary.runplan.host import control_file
from canary.runplan.host.runs import RunFolder
from support.world import World, error, reply, result

GATE = "budget_usd = 1\n[money]\nbalance_usd = 5\nceiling_usd = 3\nfloor_usd = 1\nexpiry_s = 60"
OVER = reply(error("Reached maximum budget", subtype="error_max_budget_usd", total_cost_usd=1.25), 1)
DONE = reply(result())


def waiting(*tasks, replies=(OVER, DONE), settings=GATE):
    tasks = tasks or ("a",)
    return World(*tasks, settings=settings, script={(task, "coder"): replies for task in tasks}).start()


def answer(world, approval="r.a1", **terms):
    outcome = world.send(msg.Approve("request", approval, **terms)).answers[-1]
    return outcome.message if isinstance(outcome, RunplanError) else ev.KINDS[type(outcome)]


def test_with_the_gate_off_the_task_is_blocked():
    world = waiting(settings="budget_usd = 1")
    assert world.outcome() == {"a": "budget-exhausted"}
    assert not world.of(ev.ApprovalRequested)
    assert world.spawns[0].argv[-2:] == ["--max-budget-usd", "1"]


def test_no_attempt_starts_once_the_budget_is_spent():
    world = waiting(replies=[reply(result(total_cost_usd=1))], settings="budget_usd = 1")
    assert world.outcome() == {"a": "budget-exhausted"}
    assert len(world.of(ev.AttemptStarted)) == 1


def test_the_runplan_proposes_waits_without_a_slot_and_debits_once_approved():
    world = (
        World("a", "b", settings="jobs = 1\n" + GATE, script={("a", "coder"): [OVER, reply(result())]}).start().wait(5)
    )
    assert world.outcome() == {"a": "running", "b": "done"}
    assert not world.of(ev.SpendDebited)
    assert answer(world, amount_usd=2) == "approval.granted"
    assert [(debit.amount_usd, debit.balance_usd) for debit in world.of(ev.SpendDebited)] == [(2, 3)]
    assert world.spawns[-1].argv[-2:] == ["--max-budget-usd", "2"]
    assert world.outcome() == {"a": "done", "b": "done"}


def test_ceiling_and_floor_refuse_and_leave_the_proposal_open():
    world = waiting("a", "b")
    assert answer(world, amount_usd=3.5) == "$3.5 is over the ceiling of $3"
    assert answer(world, amount_usd=float("nan")) == "$nan is no amount to spend"
    assert answer(world, amount_usd=3) == "approval.granted"
    assert answer(world, "r.a2", amount_usd=1.5) == "$1.5 would take the balance under its floor of $1"
    assert answer(world, "r.a2") == "approval.granted"
    assert world.of(ev.SpendDebited)[-1].balance_usd == 1


def test_an_approval_is_used_once_and_a_replay_with_other_terms_is_refused():
    world = waiting(replies=[OVER])
    assert answer(world) == answer(world) == "approval.granted"
    assert "already used with other terms" in answer(world, amount_usd=2)
    assert "has been used" in answer(world, revoke=True)
    assert [len(world.of(kind)) for kind in (ev.ApprovalGranted, ev.SpendDebited, ev.ApprovalRequested)] == [1, 1, 2]


def test_at_the_floor_nobody_is_asked_again():
    world = waiting(replies=[OVER])
    for number in range(1, 5):
        assert answer(world, f"r.a{number}") == "approval.granted"
    assert world.of(ev.ApprovalClosed)[0].reason == "the balance is at its floor"
    assert world.outcome() == {"a": "budget-exhausted"}


@pytest.mark.parametrize(
    ("end", "reason"),
    [(lambda world: answer(world, revoke=True), "a person revoked it"), (lambda world: world.wait(61), "it expired")],
)
def test_a_revoked_or_expired_proposal_blocks_the_task_and_cannot_be_approved(end, reason):
    world = waiting()
    end(world)
    assert world.outcome() == {"a": "budget-exhausted"}
    assert answer(world) == f"approval r.a1 is closed: {reason}"
    assert not world.of(ev.SpendDebited)


def test_a_grant_that_expires_before_its_debit_moves_no_money():
    world = waiting()
    answer(world)
    world.ms += 61_000
    assert not world.resume(upto=world.of(ev.ApprovalGranted)[0].seq).of(ev.SpendDebited)


def test_a_crash_at_any_record_after_the_grant_gives_one_debit():
    whole = waiting()
    answer(whole)
    for upto in range(whole.of(ev.ApprovalGranted)[0].seq, len(whole.records) + 1):
        world = waiting()
        answer(world)
        world.resume(upto)
        assert (len(world.of(ev.SpendDebited)), world.outcome()) == (1, {"a": "done"})


@pytest.mark.parametrize(("revoke", "outcome"), [(False, "done"), (True, "review-rejected")])
def test_a_task_that_requires_a_decision_waits_and_says_so(revoke, outcome):
    world = World({"id": "a", "requires_decision": "Drop the table?"}).start().wait(5)
    assert (world.spawns, world.of(ev.ApprovalRequested)[0].question) == ([], "Drop the table?")
    answer(world, revoke=revoke)
    assert world.outcome() == {"a": outcome}


def test_only_a_person_can_approve_a_real_run(project):
    project.plan("a", settings=GATE)
    over = """result true 'over budget' '"subtype":"error_max_budget_usd","total_cost_usd":1'"""
    project.agent("a", f'env -0 > "$FAKE/env"; if [ "$nth" = 1 ]; then {over}; else work; succeed; fi')
    live = project.start("run", "plan.jsonl", "--live-window")
    command = shlex.split(live.expect(r"task a waits for a person: spend \$1 more.*\napprove: runplan (.*)\n")[1])
    assert project.status()["next_actions"][0]["command"] == shlex.join(["runplan", *command])

    run_id, token = project.run_folder.name, control_file.read(RunFolder(project.run_folder)).token
    given = (project.fake / "env").read_text()
    assert token not in given
    assert os.stat(project.run_folder / "control.json").st_mode & 0o077 == 0
    as_agent = project.runplan(*command, **dict(entry.split("=", 1) for entry in given.split("\0") if entry))
    assert (as_agent.returncode, "only a person" in as_agent.stderr) == (2, True)
    auth = {"authorization": f"Bearer {token}"}
    for path in (f"/runs/{run_id}/approvals", f"/runs/{run_id}/approve", f"/approvals/{command[1]}"):
        assert live.request("POST", path, headers=auth, json={}).status_code in (404, 405)
    assert live.request("POST", f"/live/{run_id}/annotate", headers=auth, json={"text": "approve"}).status_code == 201
    assert live.get(f"/runs/{run_id}/approvals").json()[0]["status"] == "pending"

    assert "over the ceiling" in project.runplan(*command, "--amount", "4").stderr
    assert project.runplan(*command).returncode == 0
    assert live.finish() == 0
    assert len(project.records("spend.debited")) == 1
    assert "is not running" in project.runplan(*command).stderr


def test_a_reported_cost_is_recorded_before_the_agent_exits_and_results_add_up():
    world = waiting(replies=[reply(result(total_cost_usd=0.5), None)])
    world.send(msg.Output("a", "stdout", result(total_cost_usd=0.9)))
    assert [record.usage.cost_usd for record in world.of(ev.AttemptUsage)] == [0.5, 0.4]
    assert world.resume().spawns[-1].argv[-1] == "0.1"
