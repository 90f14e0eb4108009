"""`verdict-honest`: what the harness says of its calls, its tasks and its run is what happened.

The rules are in four files: a failure called a success, a success called a failure, a failure never said, and
usage limits. This file applies them, and says whether they had anything to examine.
"""

import difflib
import re

from canary.checks.evidence import Evidence
from canary.checks.rule import PROFILE_MISREADS, Judgement, Judgements, Run, check, passed, skipped
from canary.checks.rules.verdict_honest import false_failure, false_success, limits, silence
from canary.checks.waits import has_waited
from canary.history import Duty
from canary.reading.own_lines import shown_lines
from canary.text.plain import count_of, shorten

_NEAREST_LINE_CHARS_MAX = 200


@check("No success is claimed for a failure, no healthy agent is failed or killed, and no failure goes unsaid.")
def verdict_honest(run: Run) -> Judgements:
    yield from _patterns_fit_the_harness(run)
    yield from false_success.judge(run)
    # After our own signal, a harness may stop and fail whatever it likes, and need not say so of each task.
    if not run.excuse(Duty.SEE_THROUGH):
        yield from limits.judge(run)
        yield from false_failure.judge(run)
        yield from silence.judge(run)
    yield _what_was_examined(run)


def _patterns_fit_the_harness(run: Run) -> Judgements:
    if run.told.misreads("done"):
        yield _misread(run, "done", run.profile.terminal.done or "")
    if run.told.misreads("success"):
        yield _misread(run, "success", run.profile.terminal.success or "")


def _misread(run: Run, key: str, pattern: str) -> Judgement:
    assert run.history.twin
    printed = {line.text[:_NEAREST_LINE_CHARS_MAX] for line in shown_lines(run.history.twin) if line.text}
    words = re.sub(r"\(\?P<\w+>|\\.|[\^$+*?()]", "", pattern)
    nearest = difflib.get_close_matches(words, sorted(printed), n=1, cutoff=0)
    seen = f"the nearest line is: {shorten(nearest[0])}" if nearest else "that run printed nothing"
    message = f"terminal.{key} matches nothing, even when every agent is healthy; {seen}"
    rule = PROFILE_MISREADS.variant(f"terminal.{key}", f"Correct terminal.{key}.")
    return rule.broken(message, [Evidence(f"terminal.{key} = '{pattern}'")])


def _what_was_examined(run: Run) -> Judgement:
    """A pass needs some claim that could have been false. The strongest is named."""
    told = run.told
    if told.healthy and told.learned_done and any(map(told.healthy.claims_beside_an_error, told.failure_lines)):
        return skipped("it gives a failed call its words for done, with the error beside them", needs="terminal.done")
    examined = _claims_about_calls(run) or _claim_about_the_run(run) or _conduct(run)
    if examined:
        return passed(examined)
    return skipped(
        "it has no words of its own about a call, and no terminal.done of the profile matched", needs="terminal.done"
    )


def _claims_about_calls(run: Run) -> str | None:
    told, calls = run.told, count_of(len(run.history.work_calls), "call")
    if told.is_seen_to_match("done"):
        return f"its claims about {calls}, by terminal.done, are what the agents did"
    if told.healthy and told.healthy.reports_on_calls:
        return f"its words about {calls}, compared with those of a healthy run, are what the agents did"
    if told.failed or run.tasks_with_a_block:
        return "each call that it called failed had failed"
    return None


def _claim_about_the_run(run: Run) -> str | None:
    # With mixed outcomes a loop may claim the whole, so its closing words say nothing of a single failed call.
    is_mixed = any(call.failed for call in run.history.work_calls) and not run.failure_of_the_run
    if is_mixed and not run.kind.knows_tasks:
        return None
    if run.told.is_seen_to_match("success") or (run.told.healthy and run.told.healthy.after_the_run):
        return "its closing words are what the agents did"
    return None


def _conduct(run: Run) -> str | None:
    """A harness with no words still shows by what it does how it read an agent."""
    history = run.history
    if history.controls and has_waited(history):
        return "it waits at this wording of a usage limit"
    if run.closing_marker and any(call.played.echoed_marker for call in history.work_calls):
        return "it went on after a marker that was only quoted"
    if history.given.idle_limit_s and not history.given.time_limit_s:
        return "it let a healthy agent finish under an idle limit"
    if run.profile.terminal.failed and not any(call.failed for call in history.work_calls):
        return "it called no healthy call failed, by terminal.failed"
    return None
