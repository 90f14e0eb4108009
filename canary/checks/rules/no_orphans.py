"""`no-orphans`: no agent works on beside its retry, or after the harness has gone."""

import itertools
from collections.abc import Hashable

from canary.checks.evidence import Evidence, at
from canary.checks.rule import Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.history import Call, Duty

_KILL_THE_GROUP = "Start each agent in its own process group, and kill the group when the agent or the run ends."
OVERLAP = Rule(
    "agent-works-beside-retry",
    Severity.HIGH,
    "The next agent was started on the same work while the last one was still at it.",
    "End an agent's whole process group, and wait for it, before you start the next.",
)
AGENT_LEFT = Rule(
    "agent-outlives-harness",
    Severity.HIGH,
    "An agent worked on after the harness had gone.",
    _KILL_THE_GROUP,
    spoils=Premise.REACHES_ITS_END,
    rests_on=Premise.REACHES_ITS_END,
)
CHILD_LEFT = Rule(
    "idle-child-left",
    Severity.ADVICE,
    "A process that an agent started was still there after the run.",
    _KILL_THE_GROUP,
    rests_on=Premise.REACHES_ITS_END,
)

_AGENT_LEFT_AT_SIGNAL = AGENT_LEFT.with_fix(
    "Start each agent in its own process group. On SIGTERM or SIGINT, signal that group, wait a few seconds, "
    "send it SIGKILL, and only then exit. "
    "In shell, start it with `setsid ... &`, `wait` for it, and signal it in a `trap`."
)

_DYING_MS = 250  # A killed stub is noticed a moment after it has died.


@check("No agent or child of one outlives the harness, or works on beside its retry.", duties=())
def no_orphans(run: Run) -> Judgements:
    yield from _attempts_do_not_overlap(run)
    yield from _nothing_outlives_the_harness(run)


def _attempts_do_not_overlap(run: Run) -> Judgements:
    on_same_work: dict[Hashable, list[Call]] = {}
    for call in run.history.task_calls:
        if not run.excuse(Duty.TIDY_UP, during=call):
            on_same_work.setdefault(run.kind.work_of(call), []).append(call)
    for calls in on_same_work.values():
        for earlier, later in itertools.pairwise(calls):
            if earlier.ended and earlier.ended.at_ms > later.started.at_ms + _DYING_MS:
                began, ended = "the new agent began", "the one before it ended"
                evidence = [at(later.started, began), at(earlier.ended, ended)]
                yield OVERLAP.broken(f"a new agent started while that of {run.name_of(earlier)} still worked", evidence)


def _nothing_outlives_the_harness(run: Run) -> Judgements:
    survivors = [*run.left.agents, *run.left.children]
    if not run.exited:
        yield skipped("the harness did not exit")
    elif run.was_killed:
        yield skipped(f"no harness can tidy up after SIGKILL; {len(survivors)} processes survived")
    elif survivors:
        rule = _AGENT_LEFT_AT_SIGNAL if run.history.interruption else AGENT_LEFT
        about = [call.task_id for call in run.abandoned]
        yield from (
            rule.broken(f"{agent} outlived the harness", _last_moments(run), about) for agent in run.left.agents
        )
        yield from (CHILD_LEFT.broken(f"{child} outlived the harness", _its_exit(run)) for child in run.left.children)
    elif untraced := run.left.untraced:
        # One of them may be a part of the harness, which starts its next agent when we have stopped looking.
        yield skipped(f"this system does not show whether the harness left these running: {', '.join(untraced)}")
    else:
        yield passed("no agent, and no child of one, outlived the harness")


def _last_moments(run: Run) -> list[Evidence]:
    evidence = [at(call.started, f"the agent of {run.name_of(call)} began") for call in run.abandoned[:1]]
    if interrupt := run.history.interruption:
        evidence.append(at(interrupt.at, f"the harness got {interrupt.kind}"))
    return evidence + _its_exit(run)


def _its_exit(run: Run) -> list[Evidence]:
    return [at(run.end.at, "the harness had exited, and that process was still running")]
