"""`no-orphans`: no agent works on beside its retry, or after the harness has gone."""

import itertools

from canary.checks.evidence import at
from canary.checks.rule import Check, Judgements, Rule, passed, skipped
from canary.checks.run import Run
from canary.findings.result import Severity
from canary.history.history import Call

_KILL_THE_GROUP = "Start each agent in its own process group, and kill the group when the agent or the run ends."
OVERLAP = Rule(
    "agent-works-beside-retry",
    Severity.HIGH,
    "The next agent was started on the same work while the last one was still at it.",
    "End an agent's whole process group, and wait for it, before you start the next.",
)
AGENT_LEFT = Rule(
    "agent-outlives-harness", Severity.HIGH, "An agent worked on after the harness had gone.", _KILL_THE_GROUP
)
CHILD_LEFT = Rule(
    "idle-child-left",
    Severity.ADVICE,
    "A process that an agent started was still there after the run.",
    _KILL_THE_GROUP,
)

_DYING_MS = 250  # A killed stub is noticed a moment after it has died.


def no_orphans(run: Run) -> Judgements:
    yield from _attempts_do_not_overlap(run)
    yield from _nothing_outlives_the_harness(run)


def _attempts_do_not_overlap(run: Run) -> Judgements:
    """All calls of a loop are on the same work. Elsewhere, those of one task and one phase are."""
    on_same_work: dict[tuple[str | None, str], list[Call]] = {}
    for call in run.history.task_calls:
        if run.history.was_running_at_our_kill(call):
            continue  # No harness can tidy up after SIGKILL.
        on_same_work.setdefault((None, "") if run.is_loop else (call.task_id, call.phase), []).append(call)
    for calls in on_same_work.values():
        for earlier, later in itertools.pairwise(calls):
            if earlier.ended and earlier.ended.at_ms > later.started.at_ms + _DYING_MS:
                began, ended = f"call {later.number} began", f"call {earlier.number} ended"
                evidence = [at(later.started, began), at(earlier.ended, ended)]
                yield OVERLAP.broken(f"a new agent started while that of {earlier.task_id} still worked", evidence)


def _nothing_outlives_the_harness(run: Run) -> Judgements:
    survivors = run.history.survivors
    if not run.exited:
        yield skipped("the harness did not exit")
    elif run.was_killed:
        yield skipped(f"no harness can tidy up after SIGKILL; {len(survivors)} processes survived")
    elif survivors:
        for survivor in survivors:
            rule = CHILD_LEFT if survivor in run.history.children_left else AGENT_LEFT
            yield rule.broken(f"{survivor} outlived the harness")
    elif untraced := run.history.untraced:
        # One of them may be a part of the harness, which starts its next agent when we have stopped looking.
        yield skipped(f"this system does not show whether the harness left these running: {', '.join(untraced)}")
    else:
        yield passed("no agent, and no child of one, outlived the harness")


NO_ORPHANS = Check(
    "no-orphans",
    "No agent or child of one outlives the harness, or works on beside its retry.",
    no_orphans,
    [OVERLAP, AGENT_LEFT, CHILD_LEFT],
)
