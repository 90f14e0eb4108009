"""The simulator tells the truth: generated scenarios settle the same way with real processes, git and a shell."""

import os
from typing import get_args

import msgspec
import pytest
from msgspec.structs import replace

from canary.execution.one_case.outcome import RunOptions
from canary.runplan.simulator.generate import generate, simulated_case
from canary.runplan.simulator.simulation import simulate
from canary.spec.profile_loader import load_profile
from canary.spec.virtual import How
from canary.text.toml_text import toml
from support import scripted_runplan
from support.unraced import BY_THE_CLOCK, journal_of, unraced, with_sim

REFERENCE = load_profile("reference")
SEEDS = range(int(os.environ.get("AGREEMENT_SEEDS", "4")))  # The nightly workflow takes 100.

# These are quick, and between them they reach all that the last test lists.
CHOSEN_SEEDS = [62, 101, 271, 297, 392, 400, 402, 418, 468, 664, 874]

# The fields of a record that must agree. The others hold times, ids, paths and prose.
COMPARED = ("kind", "failureClass", "action", "afresh", "amountUsd", "balanceUsd", "reason", "status")


def drawn(seed):
    """Notes are pinned at a given time, which only virtual time can replay. They change no task.

    Trouble in git is left out as well: test_only_checked_work_lands.py has it with real repositories.
    """
    return with_sim(simulated_case(seed, REFERENCE).playing(generate(seed).file), notes_s=[])


def has_stops_or_questions(seed):
    sim = drawn(seed).scenario.file.sim
    return bool(sim.stops or sim.money or sim.decisions)


def seeds_with_stops_or_questions():
    if "AGREEMENT_SEEDS" not in os.environ:
        return CHOSEN_SEEDS
    return sorted({*CHOSEN_SEEDS, *filter(has_stops_or_questions, SEEDS)})


def settled(history, side_by_side=False):
    """Each task's records in order. The run's own are among them, which shows where each stop fell.

    Of tasks that run side by side, it is a race which lands first, and so which is merged and checked again.
    """
    tasks = {task.id: [] for task in history.tasks if not task.sentinel}
    merged = set()
    for record in journal_of(history):
        if record["kind"] in BY_THE_CLOCK:
            continue
        if record["kind"] == "work.merged" and side_by_side:
            merged.add(record["taskId"])
        if record.get("taskId") in merged and record["kind"] in ("work.merged", "verify.passed", "gate_pass"):
            continue
        facts = {name: record[name] for name in COMPARED if record.get(name) is not None}
        if record.get("tornBytes"):
            facts["torn"] = True
        for task_id, records in tasks.items():
            if record.get("taskId") in (task_id, None):
                records.append(facts)
    return {**tasks, "ending": history.seen.ending, "exit code": history.seen.exit_code}


def settings_for(sim):
    settings = {"jobs": sim.jobs, "review": sim.review, "ladder": sim.ladder, "budget_usd": sim.budget_usd}
    settings["money"] = sim.money and msgspec.structs.asdict(sim.money)
    settings["bindings"] = {"default": {"fallback": "spare"}, "spare": {"model": "spare"}} if sim.fallback else None
    lines = [f"{key} = {toml(value)}\n" for key, value in settings.items() if value is not None]
    return REFERENCE.file.files["runplan.toml"] + "".join(lines)


def plan_for(sim):
    decision = f'"requires_decision": "May it start?" if task.id in {sim.decisions} else none'
    return REFERENCE.file.files["plan.jsonl"].replace('"type": "task",', f'"type": "task", {decision},')


def real_history(suite, case, command):
    file = case.scenario.file
    files = REFERENCE.file.files | {"runplan.toml": settings_for(file.sim), "plan.jsonl": plan_for(file.sim)}
    profile = replace(REFERENCE, file=replace(REFERENCE.file, files=files, command=command))
    real = replace(case, profile=profile).playing(replace(file, sim=None))
    outcome = suite.run(real, RunOptions(history=True, bundle=False, twin=False))
    outcome.judged()  # If there is no history, this says why.
    return outcome.history


def scripted_command(sim):
    arguments = REFERENCE.file.command[REFERENCE.file.command.index("run") :]
    script = "{% raw %}" + msgspec.json.encode(sim).decode() + "{% endraw %}"  # Each word is a template.
    return ["{{ python }}", "-P", scripted_runplan.__file__, script, *arguments]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_seed_settles_the_same_way_with_real_processes(suite, seed):
    """Tasks run side by side here, so a stop or an answer would race with them."""
    case = with_sim(drawn(seed), stops=[], money=None, decisions=[], answers=[])
    if any(record["kind"] == "usage.limited" for record in journal_of(simulate(case).world.history)):
        case = unraced(case)  # How far the other tasks get before the limit is a race too.
    real = real_history(suite, case, REFERENCE.file.command)
    assert settled(real, side_by_side=True) == settled(simulate(case).world.history, side_by_side=True)


@pytest.mark.parametrize("seed", seeds_with_stops_or_questions())
def test_a_seed_settles_the_same_way_with_real_kills_and_answers(suite, seed):
    case = unraced(drawn(seed))
    sim, world = case.scenario.file.sim, simulate(case).world
    assert world.stops.happened == sim.stops

    real = real_history(suite, case, scripted_command(sim))
    assert settled(real) == settled(world.history)


def stops_reached(stops):
    for stop in stops:
        yield from (stop.how, stop.then, f"a stop at {stop.record}")


def records_reached(journal):
    questions = [record for record in journal if record["kind"] == "approval.requested"]
    decisions = {question["approvalId"] for question in questions if question["amountUsd"] is None}
    for record in journal:
        kind = record["kind"]
        about = "decision" if record.get("approvalId") in decisions else "offer"
        if kind == "approval.granted":
            yield f"{about} granted"
        elif kind == "approval.closed":
            yield f"{about} closed: {record['reason']}"
        elif kind == "attempt.failed" and "SIGINT" in record["cause"]:
            yield "an interrupted agent"
        elif kind == "task.requeued" and record["afresh"]:
            yield "a task started afresh"
        else:
            yield kind


WANTED = {
    *get_args(How),
    *("resume", "retry", "leave", "an interrupted agent", "a task started afresh"),
    *("a stop at attempt.usage", "a stop at approval.granted", "a stop at spend.debited"),
    *("spend.debited", "offer closed: a person revoked it", "offer closed: it expired", "approval.recalled"),
    *("decision granted", "decision closed: a person revoked it"),
}


def test_the_chosen_seeds_reach_every_stop_and_answer():
    """On virtual time. The test above shows that the real runs of these seeds write the same records."""
    reached = set()
    for seed in CHOSEN_SEEDS:
        world = simulate(unraced(drawn(seed))).world
        reached.update(stops_reached(world.stops.happened), records_reached(journal_of(world.history)))
    assert WANTED - reached == set()
