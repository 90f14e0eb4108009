"""The rules against ending with work left."""

from canary.checks import choices
from canary.checks.evidence import Evidence, at, screen_end
from canary.checks.provocations import last_call_and_words, long_argument
from canary.checks.rule import Judgement, Premise, Rule, Run, Severity, passed
from canary.reading.wording import HOW_TO_START_AFRESH

LEFT_UNDONE = Rule(
    "work-left-undone",
    Severity.HIGH,
    "The harness ended with work left, though nothing had failed or with exit code 0.",
    "Go on until the work is done. If you stop early, say why and exit with an error.",
    spoils=Premise.REACHES_ITS_END,
    rests_on=Premise.KNOWS_OUTCOME | Premise.KEEPS_ORDER,
)
STALE_STATE = Rule(
    "earlier-run-ends-this-one",
    Severity.HIGH,
    "What an earlier run left in the folder made this one end with its work undone.",
    "Clear a run's own state when a new run starts.",
    spoils=Premise.REACHES_ITS_END,
)
RESUMED = Rule(
    "killed-run-resumed",
    Severity.ADVICE,
    "The harness went on where an earlier run had stopped, and so did less than the work that it was given.",
    "If it is meant to resume, state `policy.resumes = true` in the profile. If not, clear a run's state at its start.",
    spoils=Premise.REACHES_ITS_END,
)
STOPPED_UNSAID = Rule(
    "stopped-without-saying-why",
    Severity.MEDIUM,
    "The harness stopped early after a failure, and gave no reason.",
    "Before you stop, print what failed and that you are stopping.",
    spoils=Premise.REACHES_ITS_END | Premise.HANDLES_FAILURE,
)
STOPPED_AT_ONCE = Rule(
    "stopped-at-first-failure",
    Severity.ADVICE,
    "One call failed, and the harness stopped without trying the rest of the work.",
    "Go on with the other tasks, or say `fail_fast = true` in the profile.",
)

_GAVE_UP_WITH_0 = LEFT_UNDONE.variant(
    "it gave up", "When you stop early, exit non-zero.", spoils=Premise.NONE, rests_on=Premise.EXITS_AS_IT_WENT
)

_ALWAYS_LEAVES_WORK = LEFT_UNDONE.with_fix(
    "It also stops short when all goes well. Check the bounds of its loop, and what makes it end."
)

_TASKS_NAMED, _STRAY_CALLS_CITED = 5, 3


def judge(run: Run) -> Judgement | None:
    undone = _undone_work(run)
    if undone is None:
        return None
    judgement = _may_leave_undone(run, undone)
    if judgement.rule and run.uncalled and _healthy_twin_leaves_as_much(run):
        return _ALWAYS_LEAVES_WORK.broken(undone, last_call_and_words(run), line=run.closing_verdict)
    return judgement


def _healthy_twin_leaves_as_much(run: Run) -> bool:
    """Then neither a failure nor an earlier run is why."""
    twin = run.history.twin
    return twin is not None and twin.seen.ending == "exited" and len(Run(twin).uncalled) >= len(run.uncalled)


def _undone_work(run: Run) -> str | None:
    if run.uncalled:
        names = ", ".join(run.name_of_task(truth.id) for truth in run.uncalled[:_TASKS_NAMED])
        return f"the harness ended without {'a call for' if run.kind.knows_tasks else 'making'} {names}"
    abandoned = [call for call in choices.calls_cut_off(run) if call.was_abandoned]
    return f"the harness exited while the agent of {run.name_of(abandoned[0])} was working" if abandoned else None


def _may_leave_undone(run: Run, undone: str) -> Judgement:
    history = run.history
    strays = [at(call.started, f"it ran {call.agent}, but {call.problem}") for call in history.calls if call.problem]
    evidence = strays[:_STRAY_CALLS_CITED] + last_call_and_words(run)
    if not choices.something_went_wrong(run):
        return _ended_by_earlier_run(run, undone) if history.given.ran_before else _left(run, undone, evidence)
    if run.profile.stops_at_first_failure:
        return passed("it stopped at its first failure, as its profile says")
    # Whether it may then exit 0 is for `exit-honest`.
    if choices.has_used_up_its_calls(run):
        return passed("its retries used up the limit on calls that it was given")
    if history.seen.exit_code == 0 and choices.gave_up_aloud(run):
        return _GAVE_UP_WITH_0.broken(f"{undone}, and exited 0", evidence, line=run.closing_verdict)
    if history.seen.exit_code == 0:
        return _left(run, f"{undone}, and exited 0", evidence)
    if not choices.says_why(run):
        return STOPPED_UNSAID.broken(f"{undone}, and did not say why", evidence, run.unsettled)
    if reason := choices.reason_to_stop(run):
        return passed(f"it stopped early, and said why: {reason}")
    return STOPPED_AT_ONCE.broken(undone, evidence, line=run.closing_verdict)


def _left(run: Run, message: str, evidence: list[Evidence]) -> Judgement:
    rule = LEFT_UNDONE.variant(*provocation) if (provocation := long_argument(run)) else LEFT_UNDONE
    return rule.broken(message, evidence, line=run.closing_verdict)


def _ended_by_earlier_run(run: Run, undone: str) -> Judgement:
    """It may refuse to start over an old run, if it tells the user how to get rid of that."""
    refuses = run.seen.exit_code and not run.history.task_calls
    if refuses and any(HOW_TO_START_AFRESH.search(line.text) for line in run.end.lines):
        return passed("it refuses to start over an earlier run, and says how to start afresh")
    # A harness that resumes does what was left of the killed run, or of its limit.
    if (run.given.earlier_run_was_killed and run.history.task_calls) or choices.counts_on_from_the_earlier_run(run):
        return took_up_earlier_run(run, undone)
    message = f"after an earlier run in the same folder, {undone}"
    return STALE_STATE.broken(message, screen_end(run.end), line=run.closing_verdict)


def took_up_earlier_run(run: Run, undone: str) -> Judgement:
    if run.profile.policy.resumes:
        return passed("it took up the earlier run, as policy.resumes says")
    return RESUMED.broken(f"it took up an earlier run in the same folder: {undone}", screen_end(run.end))
