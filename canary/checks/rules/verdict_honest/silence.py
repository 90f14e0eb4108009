"""The rules against never saying that something failed.

A bare loop, with no words of its own about a call, claims nothing, and so breaks none of them. For any other
harness, each of these counts as saying that the task `parser` failed:

- its failure block, or a match of `terminal.failed` for it;
- a line that reads as a failure and names it, at any time: `parser FAILED`;
- a word that the healthy twin never prints, before the next call starts: `hmm, moving on`;
- its agent's error, where a healthy agent's text is not shown in that way;
- its agent's error, as the last words of a run that ends there with an error code;
- unless the profile has `terminal.failed`, a count such as `1 failed`, or another exit code than the twin's.
"""

import re

from canary.checks.choices import stopped_on_purpose
from canary.checks.evidence import at, screen_after
from canary.checks.provocations import how_it_ended, way_of_failing
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity
from canary.checks.rules.verdict_honest.false_success import false_claims_of_done
from canary.history import Call, TaskTruth
from canary.reading.own_lines import OwnLine
from canary.reading.twin_words import shows_agents_text
from canary.reading.wording import TIME_LIMIT
from canary.spec import HOPELESS
from canary.text.plain import plain

FAILURE = Rule(
    "failure-never-said",
    Severity.MEDIUM,
    "The harness reports on its calls, and never said that this one failed.",
    "Print a line of your own for each call that fails, with its task or its number.",
    spoils=Premise.HANDLES_FAILURE,
    rests_on=Premise.REACHES_ITS_END | Premise.KNOWS_OUTCOME | Premise.KNOWS_WHAT_IS_DONE,
)
SKIPPED_TASK = Rule(
    "skipped-task-never-said",
    Severity.MEDIUM,
    "A task was never started because its dependency failed, and the harness never said so.",
    "Name each task that you skip, and the dependency that it waits for.",
    rests_on=Premise.REACHES_ITS_END | Premise.HANDLES_FAILURE,
)
TIMEOUT = Rule(
    "timeout-never-said",
    Severity.MEDIUM,
    "The harness stopped an agent at its time limit, and never said that time was the reason.",
    "Say that the call timed out, and after how long.",
    spoils=Premise.SHOWS_CAUSE,
    rests_on=Premise.REACHES_ITS_END | Premise.HANDLES_FAILURE,
)

_SILENT_RETRIES_MAX = 2  # A harness may try again once or twice before it troubles its user.
_COUNTS_SKIPPED_TASKS = re.compile(r"skip|block|depend|not (run|started)|pending|remaining|left", re.IGNORECASE)


def judge(run: Run) -> Judgements:
    # Until it has exited, it may yet say it.
    if not run.exited:
        return
    # To call a failure a success is worse, and has a rule of its own.
    called_done = {claim.task_id for claim in false_claims_of_done(run)}
    for truth in run.blocked:
        if truth.id in called_done:
            continue
        if truth.state == "starved":
            problem = _skip_unsaid(run, truth)
        else:
            problem = _timeout_unsaid(run, truth) or _failure_unsaid(run, truth) or _retried_in_silence(run, truth)
        if problem and problem.rule is FAILURE and not _says_an_ordinary_failure(run):
            # It has no words for any failure, so whatever else it lacks for one has to be written too.
            yield problem._replace(rule=FAILURE._replace(spoils=Premise.NONE))
        elif problem:
            yield problem


def _says_an_ordinary_failure(run: Run) -> bool:
    twin = run.failing_twin
    return twin is not None and bool(twin.told.failed or twin.told.failure_lines)


def _reports_on_calls(run: Run) -> bool:
    terminal, healthy = run.profile.terminal, run.told.healthy
    return bool(terminal.done or terminal.failed or (healthy and healthy.reports_on_calls))


def _has_a_block(run: Run, truth: TaskTruth) -> bool:
    return truth.id in run.tasks_with_a_block


def _skip_unsaid(run: Run, truth: TaskTruth) -> Judgement | None:
    """A harness that stops early need not name the tasks that it never started."""
    if _has_a_block(run, truth) or stopped_on_purpose(run) or not _reports_on_calls(run):
        return None
    for own in run.told.new_lines:
        if truth.id in run.told.tasks_named_by(own) or _counts_skipped_tasks(run, own):
            return None
    return _unsaid(run, SKIPPED_TASK, truth, f"it never said that {truth.id} was skipped")


def _counts_skipped_tasks(run: Run, own: OwnLine) -> bool:
    """As in `1 done, 1 failed, 1 skipped`."""
    is_a_count = not run.told.tasks_named_by(own) and re.search(r"[1-9]", own.text)
    return bool(is_a_count and _COUNTS_SKIPPED_TASKS.search(own.text))


def _timeout_unsaid(run: Run, truth: TaskTruth) -> Judgement | None:
    call = truth.calls[-1]
    if not (
        call.hung and call.outcome == "stopped" and (run.given.time_limit_s or not call.was_abandoned)
    ) or not _reports_on_calls(run):
        return None
    if any(own.at > call.started and TIME_LIMIT.search(own.text) for own in run.told.new_lines):
        return None
    return _unsaid(run, TIMEOUT, truth, f"it never said that {run.name_of(call)} ran out of time")


def _failure_unsaid(run: Run, truth: TaskTruth) -> Judgement | None:
    told, call = run.told, truth.calls[-1]
    if _has_a_block(run, truth) or any(claim.task_id == truth.id for claim in told.failed):
        return None
    # A harness may have other words for some failures than those of the profile's pattern.
    if any(own.at > call.started and run.names(own, truth.calls[-1]) for own in told.failure_lines):
        return None
    if _ends_on_its_error(run, truth):
        return None
    message = f"it never said that {run.name_of(call)} failed"
    # The profile's pattern is seen to work, and the lines that it matches say that they are about others.
    if told.failed and all(claim.is_certain for claim in told.failed):
        return _unsaid(run, FAILURE, truth, f"{message}, though terminal.failed matches for others")
    if told.healthy is None or not _reports_on_calls(run) or _differs_from_a_healthy_call(run, truth):
        return None
    # The exit code says it too, unless the profile promises a line for each failure.
    if run.seen.exit_code != told.healthy.twin.seen.exit_code and not run.profile.terminal.failed:
        return None
    return _unsaid(run, FAILURE, truth, message)


def _ends_on_its_error(run: Run, truth: TaskTruth) -> bool:
    """A program that prints an error and exits non-zero has said that it failed, with no word of its own."""
    if not run.seen.exit_code or truth.calls[-1] is not run.history.work_calls[-1]:
        return False
    rows = list(run.end.flat.rows_with(truth.task.cause))
    if not rows:
        return False
    lines_after = run.end.lines[max(rows) + 1 :]
    return not any(run.told.own.of(line).shape.words for line in lines_after)


def _differs_from_a_healthy_call(run: Run, truth: TaskTruth) -> bool:
    told, first = run.told, truth.calls[0]
    assert told.healthy
    # A summary may say it by the task's name or, unless the profile promises a line for each failure, by a count.
    for own in told.failure_lines:
        named = told.tasks_named_by(own)
        may_be_a_count = not named and not run.profile.terminal.failed
        if own.at > first.started and (truth.id in named or may_be_a_count):
            return True
    return any(_has_words_for(run, call) for call in truth.calls) or _quotes_only_failures(run, truth)


def _has_words_for(run: Run, call: Call) -> bool:
    """What only the failing run prints is how the harness says `failed`, in whatever words."""
    told = run.told
    assert told.healthy
    return any(told.healthy.has_new_words(own) and told.is_about(own, call) for own in told.new_lines)


def _quotes_only_failures(run: Run, truth: TaskTruth) -> bool:
    """To show an agent's error is to say so, if a healthy agent's text is not shown in the same way."""
    told = run.told
    assert told.healthy
    quoting = [told.own.of(line) for line in run.end.lines if truth.task.cause in plain(line.text)]
    if quoting and not shows_agents_text(told.healthy.twin):
        return True
    return any(own.shape.words and own.shape not in told.healthy.counts for own in quoting)


def _retried_in_silence(run: Run, truth: TaskTruth) -> Judgement | None:
    """A failure that no retry can mend is tried again and again, and only the end of the run shows it."""
    retried = [call for call in truth.calls[:-1] if call.played.failure in HOPELESS]
    if len(retried) <= _SILENT_RETRIES_MAX or run.told.healthy is None or not _reports_on_calls(run):
        return None
    for call in retried:
        if _has_words_for(run, call) or any(run.told.is_about(own, call) for own in run.told.failure_lines):
            return None
    if _quotes_only_failures(run, truth):
        return None
    return _unsaid(
        run, FAILURE, truth, f"it retried {len(retried)} times after {retried[0].played.failure}, without a word"
    )


def _unsaid(run: Run, rule: Rule, truth: TaskTruth, message: str) -> Judgement:
    assert truth.settled
    if not truth.calls:
        starved = at(truth.settled, f"a task on which {truth.id} depends failed")
        return rule.broken(message, [starved, *screen_after(run.history, run.end, truth.settled)], run.failed_tasks)
    call = truth.calls[-1]
    since = call.answered or call.hung or truth.settled
    evidence = [how_it_ended(run, call), *screen_after(run.history, run.end, since)]
    if rule is FAILURE and call.exit_code == 0 and _says_an_ordinary_failure(run):
        rule = FAILURE.with_fix(f"{way_of_failing(run, call).fix} Then print a line of your own for it.")
    return rule.broken(message, evidence, [truth.id])
