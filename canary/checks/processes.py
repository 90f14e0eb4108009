"""`stall-noticed`, `no-orphans` and `workspace-kept`: what the engine does about its agents, and to the user."""

import itertools

from canary.checks.common import at, combine, on_screen
from canary.model.blocks import find_blocks
from canary.model.finding import Finding
from canary.model.history import Call, History

_DYING_MS = 250  # A killed stub is noticed a moment after it has died.


def stall_noticed(history: History) -> Finding:
    hung = [call for call in history.calls if call.hung and call.outcome == "stopped"]
    by_us = [call for call in hung for acted in history.acts if call.ended and call.started < acted.at < call.ended]
    judged = [call for call in hung if history.time_limit_s and call not in by_us]
    return combine([_noticed(history, call) for call in judged], "no agent hangs under a time limit")


def _noticed(history: History, call: Call) -> Finding:
    assert call.hung
    assert call.ended
    assert history.last_snapshot
    began = at(call.hung, f"the agent of {call.task_id} began to hang")
    if history.ending == "hung" and call.number in history.abandoned:
        advice = "Enforce the limit with a timer, not when the next line arrives."
        return Finding.failed(f"the time limit never fired for {call.task_id}", [began], advice)
    pattern = history.profile.terminal.stall
    if pattern and history.idle_limit_s and not call.spins:
        said = [
            claim
            for claim in find_blocks(pattern, history.last_snapshot.lines)
            if call.hung < claim.at
            and claim.at.at_ms <= call.ended.at_ms
            and claim.fields.get("taskId") in (None, call.task_id)
        ]
        if len(said) != 1:
            message = f"the stall of {call.task_id} was said {len(said)} times while it lasted"
            evidence = [began, *(on_screen(claim.lines[0]) for claim in said[:4]), at(call.ended, "it was stopped")]
            return Finding.failed(message, evidence, "Print one line when a stall begins, and one when it ends.")
    unjudged = "" if call.spins or (pattern and history.idle_limit_s) else "; whether that was announced was not judged"
    return Finding.passed(f"the hanging agent of {call.task_id} was stopped{unjudged}")


def no_orphans(history: History) -> Finding:
    calls = history.task_calls
    serial = history.profile.work == "iterations"
    for _, group in itertools.groupby(sorted(calls, key=lambda call: _lane(call, serial)), lambda c: _lane(c, serial)):
        for earlier, later in itertools.pairwise(group):
            if earlier.ended and earlier.ended.at_ms > later.started.at_ms + _DYING_MS:
                evidence = [
                    at(later.started, f"call {later.number} began"),
                    at(earlier.ended, f"call {earlier.number} ended"),
                ]
                advice = "End an agent's whole process group, and wait for it, before you start the next."
                return Finding.failed(
                    f"a new agent started while that of {earlier.task_id} still worked", evidence, advice
                )
    if history.ending != "exited":
        return Finding.skipped("the engine did not exit, which `finishes` reports")
    if history.crash and history.interrupted:
        return Finding.skipped(f"no engine can tidy up after SIGKILL; {len(history.survivors)} processes survived")
    if history.survivors:
        advice = "Start each agent in its own process group, and kill the group when the agent or the run ends."
        return Finding.failed(f"{history.survivors[0]} outlived the engine", history.survivors[1:], advice)
    return Finding.passed("no agent, and no child of one, outlived the engine")


def _lane(call: Call, serial: bool) -> tuple[str, str]:
    """Calls in one lane must not overlap."""
    return ("", "") if serial else (call.task_id or "", call.phase)


def workspace_kept(history: History) -> Finding:
    lost = history.users_work_lost
    if lost is None:
        return Finding.skipped("the scenario gives the user no uncommitted work")
    if lost:
        return Finding.failed(
            f"{' and '.join(lost)} did not survive the run", advice="Undo only what the run itself did."
        )
    return Finding.passed("the user's commit and uncommitted files are still there")
