"""The rules for a harness whose agents are healthy, and that stops at what the scenario has put in its way."""

from canary.checks import choices, steps
from canary.checks.evidence import screen_end
from canary.checks.rule import Judgement, Premise, Rule, Run, Severity, passed
from canary.checks.rules.finishes import undone
from canary.history import Duty, Moment

DIES_OF_GIT = Rule(
    "stops-with-gits-error",
    Severity.MEDIUM,
    "Git refused a command, as for a branch that is there already, and the harness stopped with no word of its own.",
    "Use what is there, or choose another name. If you stop, say what the user can do about it.",
    spoils=Premise.REACHES_ITS_END,
    is_about_the_call=False,
)

_STOPPED_AT_SETUP = undone.LEFT_UNDONE.variant(
    "what it found", "Make it work with what the scenario sets up. If you stop, say why and exit with an error."
)
_STOPPED_UNSAID = undone.STOPPED_UNSAID.variant("with healthy agents", undone.STOPPED_UNSAID.fix)


def applies(run: Run) -> bool:
    """With work left out, for which neither an agent nor a person is the reason."""
    history = run.history
    if not steps.left_out(run) or history.did("keys") or run.excuse(Duty.SEE_THROUGH):
        return False
    # After an earlier run of the same work, it may do only what is left. But something is.
    if run.given.ran_before:
        return bool(history.did("obstacle")) and not history.task_calls
    if any(call.outcome != "success" for call in history.task_calls) or steps.steps_that_owe_a_word(run):
        return False
    if counts_its_calls(run):
        return False
    return bool(history.did("obstacle") or run.failed_steps or (run.given.is_set_up and not history.task_calls))


def counts_its_calls(run: Run) -> bool:
    """Such a scenario has said what it expects."""
    return any(one.calls is not None for one in run.history.script.assertions)


def judge(run: Run) -> Judgement:
    history, names = run.history, steps.left_out(run)
    ended = (
        f"the harness ended without {'a call for' if run.kind.knows_tasks else 'making'} {run.name_of_task(names[0])}"
    )
    if not history.task_calls:
        ended = "the harness starts its agents in a healthy run, and here it started none"
    evidence = [*map(steps.how_it_failed, run.failed_steps[:1]), *screen_end(run.end)]
    if run.given.ran_before and choices.counts_on_from_the_earlier_run(run):
        return undone.took_up_earlier_run(run, "it said that its limit was used up, and made no call")
    trouble = run.told.trouble_after(Moment(0, 0))
    if history.seen.exit_code == 0 and run.given.ran_before and not trouble:
        message = "the same command was run again, and exited 0 with the rest of the work undone"
        return undone.STALE_STATE.broken(message, evidence, line=run.closing_verdict)
    # One that has done some work may take what it meets for the end of it, as when an agent changes nothing.
    if history.seen.exit_code == 0 and not (trouble and (history.task_calls or run.given.ran_before)):
        return _STOPPED_AT_SETUP.broken(f"{ended}, and exited 0", evidence, line=run.closing_verdict)
    if trouble is None:
        return _STOPPED_UNSAID.broken(f"{ended}, and did not say why", evidence)
    if run.last_words and run.last_words.text.startswith("fatal: "):
        return DIES_OF_GIT.broken(f"{ended}; its last words are git's", evidence)
    return passed("it stopped at what was in its way, and said why")
