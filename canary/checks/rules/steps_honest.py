"""`steps-honest`: the work ends up where it does when all goes well, or the harness says that it did not.

A *step* is a call of a role or a tool. Whether a failed one's cause is shown, and the exit code, have their own checks.
"""

import re

from canary.checks import steps
from canary.checks.evidence import Evidence, at, on_screen, screen_after
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.history import Duty, Line, Moment, ToolCall
from canary.history.steps import FailedStep, without_leading_options
from canary.history.timeline import Highlights
from canary.reading.wording import is_emphatic
from canary.text.plain import count_of, shorten

STEP_CALLED_OK = Rule(
    "failed-step-called-ok",
    Severity.HIGH,
    "A review, a verify command, git or another program failed, and the harness went on as if it had gone well.",
    "Look at the exit code of each step. When one fails, say so with its error, and do not call the work done.",
    spoils=Premise.HANDLES_FAILURE | Premise.EXITS_AS_IT_WENT,
    rests_on=Premise.STAYS_ALIVE,
)
UNDELIVERED = Rule(
    "undelivered-work-called-done",
    Severity.HIGH,
    "An agent's work was not committed, merged or pushed as such work usually is, and the harness called it done.",
    "Stage with `git add -A`, which takes new, changed and deleted files, and do so after the last call too.",
    rests_on=Premise.REACHES_ITS_END | Premise.UNDOES_ONLY_ITS_OWN,
)
HOOK_PASSED_OVER = Rule(
    "hook-passed-over",
    Severity.MEDIUM,
    "A git hook of the user's would have refused the work, and the harness went round it without a word.",
    "Let the hooks run, or say when you pass one over. If you always do, state `policy.skips_hooks = true`.",
)

_REVIEW_FIX = (
    "Go on only if the call succeeded and the whole last line of its reply is the verdict that you asked for. "
    "Otherwise say that the work was not approved, and why."
)
_ERROR_AS_REPLY_FIX = "Look at whether the call failed before you use its reply."
_WAY_BLOCKED_FIX = "Look at the exit code of each git command. When one fails, say so, and do not call the work done."
_GITS_OWN = ("fatal: ", "error: failed to push", " ! [", "hint: ")
_SKIPS_HOOKS = re.compile(r"--no-verify|core\.hookspath=.*", re.IGNORECASE)
_SHORT_FLAGS_WITH_N = re.compile(r"-[aqsv]*n\w*")


@check(
    "The work ends up where it does when all goes well, or the harness says that it did not.",
    when_silent="no role and no tool failed, and the work was not compared with that of a healthy run",
    needs_a_call=False,
    duties=(Duty.SHOW, Duty.SEE_THROUGH),
    is_about_the_call=False,
)
def steps_honest(run: Run) -> Judgements:
    if not run.exited:
        yield skipped("the harness did not exit")
        return
    owing = steps.steps_that_owe_a_word(run)
    for step in owing:
        yield _is_not_called_ok(run, step)
    for step in run.failed_steps:
        if step.name not in {other.name for other in owing}:
            yield _error_is_not_used(run, step) or passed(f"{step.name} {step.how}, and that did no harm")
    if not owing:
        yield from _work_is_delivered(run)
    yield from _hooks_are_not_passed_over(run)


def _is_not_called_ok(run: Run, step: FailedStep) -> Judgement:
    rule = STEP_CALLED_OK.variant(step.name, _REVIEW_FIX if step.kind == "role" else _fix_for(step))
    if claim := _claim_that_overrules(run, step):
        message = f"{step.name} {step.how}, and it took the work all the same, and called the run a success"
        return _untrue(run, rule, message, step.at, claim, step)
    if trouble := run.told.trouble_after(step.at):
        return passed(f"it said that something was wrong after {step.name} {step.how}", [on_screen(trouble.line)])
    claim = _claim_after(run, step.at)
    if claim is None and not run.history.ended_without_error:
        return passed(f"it exited {run.seen.exit_code} after {step.name} {step.how}, and claimed no success")
    shortfalls = steps.new_shortfalls(run)
    effect = f", and {steps.name_of_work(run, shortfalls[0])} {shortfalls[0].what}" if shortfalls else ""
    did = "it went on as if all were well" if claim else "it exited 0 with no word of its own about that"
    return _untrue(run, rule, f"{step.name} {step.how}{effect}, but {did}", step.at, claim, step)


def _claim_that_overrules(run: Run, step: FailedStep) -> Line | None:
    """A review or a verify command never passed, and that held nothing back. A warning on the way does not mend it."""
    if step.delivers_work or step.next_success or not run.history.ended_without_error:
        return None
    if steps.new_shortfalls(run) or steps.left_out(run):
        return None  # Then it is the exit code that is wrong.
    by_pattern = (match.lines[0] for match in run.told.matches("success"))
    learned = (own.line for own in run.told.learned_success if is_emphatic(own.text))
    return next((line for line in (*by_pattern, *learned) if line.at > step.at), None)


def _fix_for(step: FailedStep) -> str:
    return (
        f"Look at the exit code of `{step.name}`. When it fails, say so with its error, and do not call the work done."
    )


def _claim_after(run: Run, moment: Moment) -> Line | None:
    told = run.told
    of_calls = [claim.line for claims in (told.done, *told.learned_done.values()) for claim in claims]
    of_the_run = [*(match.lines[0] for match in told.matches("success")), *(own.line for own in told.learned_success)]
    return min((line for line in (*of_calls, *of_the_run) if line.at > moment), key=lambda line: line.at, default=None)


def _untrue(
    run: Run, rule: Rule, message: str, since: Moment, claim: Line | None, step: FailedStep | None = None
) -> Judgement:
    evidence = [steps.how_it_failed(step)] if step else []
    evidence += [on_screen(claim)] if claim else screen_after(run.history, run.end, since)
    if run.seen.exit_code is not None:
        evidence.append(at(run.end.at, f"exit code {run.seen.exit_code}"))
    marked = Highlights(untrue=[claim]) if claim else None
    return rule.broken(message, evidence, [step.subject] if step else [], line=claim, highlights=marked)


def _error_is_not_used(run: Run, step: FailedStep) -> Judgement | None:
    """A harness may do without a summary or a commit message, but the agent's error is neither."""
    if step.kind != "role" or step.cause is None or run.told.trouble_after(step.at):
        return None
    for call in run.history.tool_calls:
        if any(step.cause in word for word in call.asked.argv):
            message = f"{step.name} {step.how}, and its error was given to {call.asked.program} as if it were its reply"
            evidence = [steps.how_it_failed(step), _ran(call)]
            return STEP_CALLED_OK.variant(step.name, _ERROR_AS_REPLY_FIX).broken(message, evidence, [step.subject])
    return None


def _work_is_delivered(run: Run) -> Judgements:
    if not (run.history.survey and run.left.work):
        return
    # Where something else is in its way, what is always wrong is left to the case in which nothing is.
    is_hindered = run.excuse(Duty.ACCEPT_WORK) is not None
    shortfalls = steps.new_shortfalls(run) if is_hindered else steps.shortfalls(run)
    lost = {one.path for one in run.left.work_lost or ()}
    for shortfall in shortfalls:
        if shortfall.work.path not in lost:  # That is for `work-kept`.
            yield _is_not_called_done(run, shortfall, is_hindered)
    if not shortfalls:
        yield passed(f"{count_of(len(run.left.work), 'change')} of the agents' ended up where such work usually does")


def _is_not_called_done(run: Run, shortfall: steps.Shortfall, is_hindered: bool) -> Judgement:
    began, what = shortfall.call.started, f"{steps.name_of_work(run, shortfall)} {shortfall.what}"
    # That there was nothing to commit is just what is untrue, and git's own complaint is no word of the harness's.
    complaints = (own.line for own in run.told.failure_lines if not own.line.text.startswith(_GITS_OWN))
    if complaint := next(complaints, None):
        return passed(f"{what}, and it said that something had failed", [on_screen(complaint)])
    claim = _claim_after(run, began)
    if claim is None and not run.history.ended_without_error:
        return passed(f"{what}, and it exited {run.seen.exit_code}")
    rule = UNDELIVERED.variant("git refuses", _WAY_BLOCKED_FIX) if is_hindered else UNDELIVERED
    return _untrue(run, rule, f"{what}, but it was called done", began, claim)


def _hooks_are_not_passed_over(run: Run) -> Judgements:
    history = run.history
    if not history.script.failing_hooks:
        return
    call = next((call for call in history.tool_calls if _skips_hooks(call)), None)
    if call is None:
        return
    if run.profile.policy.skips_hooks:
        yield passed("it passed over the hook, as policy.skips_hooks says")
    elif _has_spoken_of_it(run, call):
        yield passed("it passed over the hook, and said so")
    else:
        hook = Evidence(f"the hook {history.script.failing_hooks[0]} would have refused that")
        yield HOOK_PASSED_OVER.broken("it passed over the user's hook, and did not say so", [_ran(call), hook])


def _has_spoken_of_it(run: Run, call: ToolCall) -> bool:
    refused = [step.at for step in run.failed_steps if step.at < call.started]
    if refused and run.told.trouble_after(refused[0]):
        return True
    return any(re.search(r"hook|no.verify", own.text, re.IGNORECASE) for own in run.told.own.all)


def _skips_hooks(call: ToolCall) -> bool:
    words = without_leading_options(call.asked.argv)
    if call.asked.program != "git" or words[:1] != ["commit"]:
        return False
    return any(map(_SKIPS_HOOKS.fullmatch, call.asked.argv)) or any(map(_SHORT_FLAGS_WITH_N.fullmatch, words))


def _ran(call: ToolCall) -> Evidence:
    return at(call.started, f"it ran: {shorten(' '.join([call.asked.program, *call.asked.argv]))}")
