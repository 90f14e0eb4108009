"""Takes the races out of a seed's stops and answers, so that real processes can play it in only one way.

The changed scenario is what both sides play. What it gives up is therefore tested by the simulator alone: a stop or
an answer while another task is at work, two offers that are open at once, and an answer that comes as its offer ends.
"""

from collections import Counter

from msgspec.structs import replace

from canary.history.records import records_of, texts_of
from canary.runplan.simulator.simulation import simulate
from canary.spec import Task
from canary.spec.virtual import ANY_RECORD, ScriptedStop

# How many of these a run writes depends on the clock, or on how an agent's output falls into reads.
BY_THE_CLOCK = ("attempt.heartbeat", "attempt.usage", "task.waiting", "check.stalled")

# These are written while an agent runs, and nobody knows how much further it has got by then.
BESIDE_AN_AGENT = ("attempt.ratelimit", "attempt.tools", "mcp.failed")

OFFER_S = 120.0  # Far longer than `runplan approve` waits. If nobody answers, the harness's clock is put forward.
ANSWER_AFTER_S = 1.0  # On virtual time, all else has come to rest by then.


def journal_of(history):
    return records_of(texts_of(history.seen.last_snapshot))


def with_sim(case, **changes):
    file = case.scenario.file
    return case.playing(replace(file, sim=replace(file.sim, **changes)))


def unraced(case):
    drawn_stops = case.scenario.file.sim.stops
    case = _one_thing_at_a_time(with_sim(case, stops=[]))
    for drawn in drawn_stops:
        if stop := _placed(drawn, case):
            case = with_sim(case, stops=[*case.scenario.file.sim.stops, stop])
    return case


def _one_thing_at_a_time(case):
    file = case.scenario.file
    sim, tasks = file.sim, file.task
    # The runner returns no history of a run that called no agent, and a person may refuse every other task.
    if sim.decisions:
        tasks = [*tasks, Task("unasked")]
    # A task that waits for a person frees its job. With a wave for each task, no other starts meanwhile.
    if sim.decisions or sim.money:
        tasks = [replace(task, wave=number) for number, task in enumerate(tasks, 1)]
    sim = replace(
        sim,
        jobs=1,
        timing=0,  # Git is then quicker than a person's second command, as `scripted_runplan.py` has it.
        reads="whole",  # Each frame then shows as a usage record of its own, if it ever can.
        money=sim.money and replace(sim.money, expiry_s=OFFER_S),
        answers=[replace(answer, after_s=ANSWER_AFTER_S) for answer in sim.answers],
    )
    # The sentinel holds its job to watch other tasks, and with one job there is nothing to watch.
    return case.playing(replace(file, task=tasks, sentinel=False, sim=sim))


def _placed(drawn, case):
    """The stop at its own record, or at the next where it races with nothing. None if the run has no such record.

    It is named by that record's kind, so that no side has to count heartbeats.
    """
    journal = journal_of(simulate(case).world.history)
    latest_start = max(at for at, record in enumerate(journal) if record["kind"] in ("run.started", "run.resumed"))
    seen = Counter()
    for at in range(latest_start, len(journal)):
        kind = journal[at]["kind"]
        seen.update([kind, ANY_RECORD])
        if seen[drawn.record] >= drawn.nth and _can_stop(drawn, journal[: at + 1], journal[at + 1 :], case):
            return ScriptedStop(drawn.how, kind, seen[kind], drawn.then)
    return None


def _can_stop(stop, so_far, later, case):
    *earlier, record = so_far
    # Without its first record there is no run to resume.
    if not earlier and stop.how in ("kill-before", "tear"):
        return False
    # The runner returns no history of a run that called no agent.
    if stop.then == "leave" and not any(map(_shows_a_call, earlier)):
        return False
    # The person has just seen the question again, and what they do about it would race with the stop.
    if any(one["kind"] == "approval.recalled" and one["ts"] == record["ts"] for one in earlier):
        return False
    # Another task's offer is open. If nobody answers it, the real harness's clock has already been put forward.
    if _open_offers(earlier) - {record.get("approvalId")}:
        return False
    # An agent's only usage record comes with its result, when its work is done. It may be killed, but SIGINT
    # would race with its exit.
    if record["kind"] == "attempt.usage" and stop.how != "sigint":
        usages = Counter(one["attemptId"] for one in so_far + later if one["kind"] == "attempt.usage")
        return max(usages.values()) == 1
    if record["kind"] in BY_THE_CLOCK + BESIDE_AN_AGENT:
        return False
    if stop.how == "sigint":
        return _can_interrupt([record, *(one for one in later if one["ts"] == record["ts"])], case.scenario.file)
    return True


def _open_offers(records):
    asked = {one["approvalId"] for one in records if one["kind"] == "approval.recalled" and one["amountUsd"]}
    return asked - {one["approvalId"] for one in records if one["kind"] in ("approval.granted", "approval.closed")}


def _shows_a_call(record):
    return record["kind"] in ("attempt.completed", "attempt.failed") and record.get("failureClass") != "interrupted"


def _can_interrupt(records_of_step, file):
    """The harness finishes its step before it hears of a signal."""
    for record in records_of_step:
        if record["kind"] == "run.finished":
            return False
        # Nobody knows how far a new agent gets before it is stopped. That must show neither in the money, nor in the
        # script of its next attempt, nor in a record.
        if record["kind"] == "attempt.started":
            task = next(task for task in file.task if task.id == record["taskId"])
            return task.steps is None and not task.when and file.sim.budget_usd is None
    return True
