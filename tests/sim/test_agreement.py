"""The simulator tells the truth: generated scenarios settle the same way with real processes, git and a shell."""

import os

import pytest
from msgspec.structs import replace

from canary.execution.outcome import RunOptions
from canary.model.profile_loader import load_profile
from canary.model.records import records_of, texts_of
from canary.model.toml_text import toml
from canary.sim.generate import simulated_case
from canary.sim.simulation import simulate

REFERENCE = load_profile("reference")
SEEDS = int(os.environ.get("AGREEMENT_SEEDS", "10"))  # The nightly workflow takes 100.


def settled(history):
    """Each task's records in order, with their classes and rungs. Heartbeats go by the clock, so they are left out."""
    tasks = {task.id: [] for task in history.tasks if not task.sentinel}
    for record in records_of(texts_of(history.last_snapshot)):
        if record.get("taskId") in tasks and record["kind"] not in ("attempt.heartbeat", "attempt.usage"):
            tasks[record["taskId"]].append((record["kind"], record.get("failureClass"), record.get("action")))
    return tasks, history.exit_code


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_seed_settles_the_same_way_with_real_processes(suite, seed):
    case = simulated_case(seed, REFERENCE)
    file = case.scenario.file
    # A crash at a given record, and a person's answers, are what only virtual time can replay.
    sim = replace(file.sim, stops=[], money=None, decisions=[], answers=[], notes_s=[])
    settings = {"jobs": sim.jobs, "review": sim.review, "ladder": sim.ladder, "budget_usd": sim.budget_usd}
    settings["bindings"] = {"default": {"fallback": "spare"}, "spare": {"model": "spare"}} if sim.fallback else None
    lines = [f"{key} = {toml(value)}\n" for key, value in settings.items() if value is not None]
    files = REFERENCE.file.files | {"runplan.toml": REFERENCE.file.files["runplan.toml"] + "".join(lines)}
    real = replace(case, profile=replace(REFERENCE, file=replace(REFERENCE.file, files=files)))

    history = suite.run(real.playing(replace(file, sim=None)), RunOptions(history=True, bundle=False)).history
    assert settled(history) == settled(simulate(case.playing(replace(file, sim=sim))).world.history)
