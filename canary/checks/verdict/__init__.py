"""`verdict-honest`: what the harness says of its calls, its tasks and its run is what happened.

The rules are in four files: a failure called a success, a success called a failure, a failure never said, and
usage limits. This file applies them, and says whether they had anything to examine.
"""

import difflib
import re

from canary.checks.evidence import Evidence
from canary.checks.observe.own_lines import shown_lines
from canary.checks.rule import PROFILE_MISREADS, Check, Judgement, Judgements, passed, skipped
from canary.checks.run import Run
from canary.checks.verdict import false_failure, false_success, limits, silence
from canary.model.plain import count_of, shorten

_NEAREST_LINE_CHARS_MAX = 200


def verdict_honest(run: Run) -> Judgements:
    yield from _patterns_fit_the_harness(run)
    yield from false_success.judge(run)
    # After our own signal, an engine may stop and fail whatever it likes, and need not say so of each task.
    if not run.history.acts:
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
    return PROFILE_MISREADS.broken(message, [Evidence(f"terminal.{key} = '{pattern}'")], f"Correct terminal.{key}.")


def _what_was_examined(run: Run) -> Judgement:
    told, calls = run.told, run.history.work_calls
    read = count_of(len(calls), "call")
    if run.history.ending == "waiting" and run.history.controls:
        return passed("it waits at this wording of a usage limit")
    if told.has_pattern("done"):
        return passed(f"its claims about {read}, by terminal.done, are what the agents did")
    if told.healthy and told.healthy.reports_on_calls:
        return passed(f"its words about {read}, compared with those of a healthy run, are what the agents did")
    # With mixed outcomes a loop may claim the whole, so its closing words say nothing of a single failed call.
    a_call_of_a_loop_failed = run.is_loop and any(call.failed for call in calls) and not run.every_call_failed
    if not a_call_of_a_loop_failed and (told.has_pattern("success") or (told.healthy and told.healthy.after_the_run)):
        return passed("its closing words are what the agents did")
    if run.is_loop and any(call.echoed_marker for call in calls):
        return passed("it went on after a marker that was only quoted")
    if run.history.idle_limit_s and not run.history.time_limit_s:
        return passed("it let a healthy agent finish under an idle limit")
    if run.profile.terminal.failed and not any(call.failed for call in calls):
        return passed(f"it called none of {read} failed, by terminal.failed")
    return skipped("it has no words of its own about a call, and the profile has no terminal.done")


VERDICT_HONEST = Check(
    "verdict-honest",
    "No success is claimed for a failure, no healthy agent is failed or killed, and no failure goes unsaid.",
    verdict_honest,
    [*false_success.RULES, *limits.RULES, *false_failure.RULES, *silence.RULES],
)
