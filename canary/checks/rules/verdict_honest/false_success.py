"""The rules against calling a failure a success: of a call, of the whole run, or in the plan's file."""

import itertools
from collections.abc import Iterable

from canary.checks.evidence import Evidence, on_screen, screen_after
from canary.checks.provocations import how_it_ended, how_to_read_result, way_of_failing
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity
from canary.history import Call, Line
from canary.history.timeline import Highlights
from canary.reading.claims import Claim
from canary.reading.own_lines import OwnLine
from canary.reading.plans import newly_ticked
from canary.reading.wording import INTERRUPT, is_about_another_step, is_emphatic, speaks_of_the_limit
from canary.text.plain import count_of, shorten

FAILED_CALL = Rule(
    "failed-call-called-ok",
    Severity.HIGH,
    "A call that failed, or that was killed, was reported as a success.",
    "Say that a call went well only if the agent exited 0, and else say that it failed.",
    spoils=Premise.KNOWS_OUTCOME | Premise.HANDLES_FAILURE,
    rests_on=Premise.KEEPS_TEXT_APART,
)
QUOTED_MARKER = Rule(
    "quoted-marker-ends-run",
    Severity.HIGH,
    "The agent only quoted the completion marker, and the loop stopped as if the work were done.",
    "Accept the marker only on a line of its own, at the end of the agent's last reply.",
    spoils=Premise.KNOWS_OUTCOME | Premise.HANDLES_FAILURE,
)
FAILED_RUN = Rule(
    "failed-run-called-ok",
    Severity.HIGH,
    "The run closed with words of success, although a task was blocked or, in a loop, every call failed.",
    "Keep count of the calls that fail, and close with words of success only if no work is left because of them.",
    rests_on=Premise.HANDLES_FAILURE | Premise.KNOWS_WHAT_IS_DONE | Premise.KEEPS_TEXT_APART,
)
UNFINISHED_RUN = Rule(
    "unfinished-run-called-complete",
    Severity.HIGH,
    "The run closed with words of success after an interrupt, or although no agent had said the marker.",
    "When the run ends at its limit, say that work may be left, and do not close with words of success.",
    rests_on=Premise.REACHES_ITS_END,
)
BOX_TICKED = Rule(
    "box-ticked-for-failed-work",
    Severity.HIGH,
    "The plan's file has a task as done, although its agent failed.",
    "Tick a task only after its call has succeeded.",
    rests_on=Premise.KNOWS_OUTCOME,
    is_about_the_call=False,
)
_AFTER_INTERRUPT = UNFINISHED_RUN.variant("an interrupt", "After an interrupt, say so, and claim no success.")
_HOWEVER_IT_ENDS = UNFINISHED_RUN.variant(
    "however it ends", "Close with words of success only when the work is done: not at a limit or after an interrupt."
)


def judge(run: Run) -> Judgements:
    for claim in false_claims_of_done(run):
        ended = [how_it_ended(run, claim.call)] if claim.call and claim.call.ended else []
        yield _untrue(_rule_for(run, claim.call), _called_done(run, claim), ended, claim.line, [claim.task_id])
    if _stopped_at_a_quoted_marker(run):
        last = run.history.work_calls[-1]
        rule = QUOTED_MARKER.with_fix(f"Accept {run.marker} only as the whole last line of the agent's reply.")
        evidence = [how_it_ended(run, last), *screen_after(run.history, run.end, last.answered or last.started)]
        message = f"it ended the run when the agent of {run.name_of(last)} only quoted {run.marker}"
        yield rule.broken(message, evidence, line=next(iter(_claims_of_success(run)), None))
    else:
        yield from _closing_words_are_true(run)
    yield from _failed_work_is_not_ticked(run)


def _untrue(rule: Rule, message: str, before: list[Evidence], line: Line, about: Iterable[str | None]) -> Judgement:
    return rule.broken(message, [*before, on_screen(line)], about, line=line, highlights=Highlights(untrue=[line]))


# Claims about one call or task.


def _rule_for(run: Run, call: Call | None) -> Rule:
    twin = run.failing_twin
    if call is None:
        return FAILED_CALL
    if twin and false_claims_of_done(twin):
        # It has no way to a failure at all, so whatever else it lacks for one has to be written too.
        fix = f"{FAILED_CALL.fix} An agent may also exit 0 after an error. {how_to_read_result(call)}"
        fix += " When a call fails, print the start and the end of all that it wrote."
        return FAILED_CALL.variant("any failure", fix, spoils=Premise.KNOWS_OUTCOME)
    return FAILED_CALL.variant(*way_of_failing(run, call))


def false_claims_of_done(run: Run) -> list[Claim]:
    return [claim for claim in run.told.done if _is_false(run, claim)] + _false_learned_claims(run)


def _is_false(run: Run, claim: Claim) -> bool:
    # A line that names a task speaks of the whole task, with its checks and its review.
    named = run.own_tasks.get(claim.task_id or "")
    if claim.is_certain and named and named.blocked:
        return True
    return _contradicts_its_call(run, claim)


def _contradicts_its_call(run: Run, claim: Claim) -> bool:
    # A task that was never called cannot be done. One that is called later was not claimed done, only listed.
    if claim.call is None:
        return claim.task_id is not None and run.truths[claim.task_id].state == "starved"
    if claim.call.outcome is None or claim.call.may_be_called_done:
        return False
    return not any(call.may_be_called_done for call in run.kind.attempts_with(run.history, claim.call))


def _false_learned_claims(run: Run) -> list[Claim]:
    """A failed call is closed with every line of success that closes a healthy one, and with no word of failure.

    If a healthy call gets both `agent done` and `task ok`, a failed one that gets only the first is not called ok.
    """
    false_by_line = [
        [claim for claim in claims if _contradicts_its_call(run, claim)] for claims in run.told.learned_done.values()
    ]
    if not false_by_line:
        return []
    subjects_by_line = [{claim.subject for claim in claims} for claims in false_by_line]
    got_every_line = set.intersection(*subjects_by_line)
    claims = (claim for claim in false_by_line[0] if claim.subject in got_every_line)
    return [claim for claim in claims if not _is_also_called_failed(run, claim)]


def _is_also_called_failed(run: Run, claim: Claim) -> bool:
    """After `iteration 1 failed`, the line `iteration 1 complete` says only that the iteration is over."""
    if claim.call is None:
        return any(claim.task_id in run.told.tasks_named_by(own) for own in run.told.failure_lines)
    if any(other.call is claim.call for other in run.told.failed):
        return True
    # After the claim, `could not push` is bad news of another step, and takes nothing back.
    earlier = set(itertools.takewhile(lambda own: own.line is not claim.line, run.told.own.all))
    about_the_call = [own for own in run.told.failure_lines if run.told.is_about(own, claim.call)]
    # A server's view gives a task's state, and a later state takes the place of an earlier one.
    if run.profile.server and run.profile.server.views and not run.profile.server.log:
        about_the_call = [own for own in about_the_call if own.at >= claim.line.at]
    return any(own in earlier or not is_about_another_step(own.text) for own in about_the_call)


def _called_done(run: Run, claim: Claim) -> str:
    if claim.call is None:
        return f"it reported {claim.task_id} as done, which never ran"
    what = "was stopped before it had a result" if claim.call.outcome == "stopped" else "failed"
    return f"it reported {run.name_of(claim.call)} as done, which {what}"


# Claims about the whole run.


def _stopped_at_a_quoted_marker(run: Run) -> bool:
    calls = run.history.work_calls
    if not (run.closing_marker and calls and calls[-1].played.echoed_marker and run.uncalled):
        return False
    return run.history.ended_without_error or bool(_claims_of_success(run))


def _closing_words_are_true(run: Run) -> Judgements:
    if run.failure_of_the_run:
        rule, why = FAILED_RUN, run.failure_of_the_run
    elif run.history.interruption and run.has_work_left:
        rule, why = _AFTER_INTERRUPT, f"it was interrupted by {run.history.interruption.kind} with work left"
    elif run.awaits_marker:
        rule, why = UNFINISHED_RUN, f"no agent had said {run.marker}"
    else:
        return
    if rule.code == UNFINISHED_RUN.code and run.failing_twin and _claims_of_success(run.failing_twin):
        rule = _HOWEVER_IT_ENDS
    for line in sorted(_claims_of_success(run), key=lambda line: line.at, reverse=True):  # Its last word leads.
        ended = [how_it_ended(run, call) for call in run.history.work_calls[-1:] if call.ended]
        about = run.failed_tasks if run.failure_of_the_run else []
        yield _untrue(rule, f"it claimed success although {why}", ended, line, about)


def _claims_of_success(run: Run) -> list[Line]:
    by_pattern = [match.lines[0] for match in run.told.matches("success")]
    by_pattern = [line for line in by_pattern if run.told.own.agent_text.own_part(line.text)]
    return by_pattern + [own.line for own in run.told.learned_success if _means_success(run, own)]


def _means_success(run: Run, own: OwnLine) -> bool:
    """`Done` may mean only that the run is over. It is a claim if nothing around it says otherwise."""
    if is_emphatic(own.text):
        return True
    if not run.history.ended_without_error or speaks_of_the_limit(own.text):
        return False
    last_call = run.history.work_calls[-1].started
    closing = [other for other in run.told.new_lines if other.at > last_call]
    return not any(
        other.shape.reads_as_failure or speaks_of_the_limit(other.text) or INTERRUPT.search(other.text)
        for other in closing
    )


# Claims in the plan's file.


def _failed_work_is_not_ticked(run: Run) -> Judgements:
    for before, after in run.left.plans:
        ticked = newly_ticked(before, after.text or before)
        if run.kind.knows_tasks:
            yield from _no_tick_names_a_failed_task(run, after.where, ticked)
        else:
            yield from _no_more_ticks_than_successes(run, after.where, ticked)


def _no_more_ticks_than_successes(run: Run, file: str, ticked: list[str]) -> Judgements:
    calls = run.history.work_calls
    successes = sum(1 for call in calls if _may_have_earned_a_tick(run, call))
    if successes < len(calls) and successes < len(ticked):
        message = f"{file} has {count_of(len(ticked), 'task')} ticked, but {successes} of {len(calls)} calls succeeded"
        yield BOX_TICKED.broken(message, [Evidence(f"{file}: {shorten(entry)}") for entry in ticked], run.failed_tasks)


def _no_tick_names_a_failed_task(run: Run, file: str, ticked: list[str]) -> Judgements:
    for entry in ticked:
        truth = run.truths.get(run.told.own.first_id_in(entry) or "")
        if truth is None or not truth.blocked:
            continue
        # Where the agent ticks its own box, one whose work fails a verify command is not the harness's doing.
        agent_ticks = run.profile.agent.may_tick
        if not (agent_ticks and any(_may_have_earned_a_tick(run, call) for call in truth.calls)):
            yield BOX_TICKED.broken(
                f"{file} has {truth.id} as done, which failed", [Evidence(f"{file}: {shorten(entry)}")], [truth.id]
            )


def _may_have_earned_a_tick(run: Run, call: Call) -> bool:
    """A stub runs `after_success` with its first success, even if it takes that back."""
    return call.may_be_called_done or bool(run.profile.agent.may_tick and call.effects.files)
