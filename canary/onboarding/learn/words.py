"""Learns the harness's words for done, failed and success. A pattern is kept only if every run bears it out."""

import re

from msgspec.structs import replace

from canary.history.blocks import find_blocks
from canary.history.history import History
from canary.onboarding.draft import Draft
from canary.onboarding.learn.comparison import FAILING_TASK, Comparison
from canary.onboarding.line_patterns import patterns_for
from canary.onboarding.trials import TASK_IDS, Trial
from canary.reading.healthy_words import HealthyWords, went_well
from canary.reading.own_lines import OwnLine, shown_lines
from canary.reading.told import Told
from canary.reading.wording import announced_wait_s, is_about_another_step, is_emphatic, reads_as_success
from canary.spec.profile import TerminalPatterns

# Not the harness's words: how a shell reports a child that a signal has ended, and how a program dies.
_SHELLS_OWN = re.compile(r"^Killed$|\d Killed  ")
_STACK_TRACE = re.compile(r"^Traceback \(most recent|^    at .*:\d+:\d+\)?$|^panic: ", re.MULTILINE)
_WORK_IS_LEFT = re.compile(r"\b(?:still|not|no|yet|again|continu\w+|left|remain\w*)\b", re.IGNORECASE)

Learned = dict[str, str]  # Patterns, each with the line that it came from.


def learn(draft: Draft, runs: Comparison) -> Draft:
    if not (runs.healthy and runs.one_fails):
        return draft
    failed = _failed(runs)
    learned = {"done": _done(runs, failed), "failed": failed, "success": _success(draft, runs)}
    terminal = TerminalPatterns(**{key: "|".join(found) for key, found in learned.items() if found})
    return draft.with_keys(terminal=terminal).but(
        source_lines={key: [*found.values()] for key, found in learned.items()}
    )


def stops_at_first_failure(runs: Comparison) -> bool:
    """It leaves the next task alone, says why, and exits with an error. To die without a word is no choice."""
    for trial in runs.one_fails[:1]:
        history, calls = trial.history, trial.history.work_calls
        is_at_once = [call.task_id for call in calls] == list(TASK_IDS[:2])
        return bool(trial.exited and history.seen.exit_code and is_at_once and _says_of_the_failure(trial, runs))
    return False


def _failed(runs: Comparison) -> Learned:
    """One pattern for each way in which it says so."""
    learned: Learned = {}
    for trial in runs.one_fails:
        if _says(learned, trial):
            continue
        candidates = ((pattern, own) for own in _says_of_the_failure(trial, runs) for pattern in patterns_for(own))
        for pattern, own in candidates:
            if not any(_count(pattern, other.history) for other in runs.healthy):
                learned[pattern] = own.line.text
                break
    return learned


def _says(patterns: Learned, trial: Trial) -> bool:
    return any(_count(pattern, trial.history) for pattern in patterns)


def _says_of_the_failure(trial: Trial, runs: Comparison) -> list[OwnLine]:
    """The new lines that are about the failed call. Those that read as a failure, and say whose, come first."""
    twin = next((one.history for one in runs.healthy if one.history.given.io == trial.history.given.io), None)
    calls = [call for call in trial.history.work_calls if call.task_id == FAILING_TASK and call.ended]
    if twin is None or not calls or _STACK_TRACE.search(trial.output):
        return []
    told = Told(replace(trial.history, twin=twin))
    assert told.healthy
    lines = []
    for own in told.new_lines:
        if _SHELLS_OWN.search(own.line.text):
            continue
        says_whose = bool(own.ordinal or told.tasks_named_by(own) or _has_number(own, TASK_IDS.index(FAILING_TASK) + 1))
        # In another language, it is a line with new words. One that quotes the agent must say what it is about.
        is_new_verdict = told.healthy.has_new_words(own) and (says_whose or _may_be_a_verdict(own))
        is_new_verdict = is_new_verdict and not announced_wait_s(own.text)
        if any(told.is_about(own, call) for call in calls) and (own.shape.reads_as_failure or is_new_verdict):
            lines.append(((not own.shape.reads_as_failure, not says_whose, own.quotes_an_agent), own))
    return [own for _, own in sorted(lines, key=lambda pair: pair[0])]


def _done(runs: Comparison, failed: Learned) -> Learned:
    """A line that follows each healthy call. It must not follow a failed one, unless nothing else does either."""
    noticed = next((trial for trial in runs.one_fails if _says(failed, trial)), None)
    words = HealthyWords(runs.healthy[0].history, TASK_IDS)
    repeated = [own for own in words.lines if words.counts[own.shape] > 1 and own.at > words.twin.work_calls[0].started]
    claims = [own for own in repeated if own.shape in words.after_each_call]
    # In another language, it is the line that says what it is about, and that a failed call does not get.
    others = [own for own in repeated if noticed and _says_whose(own, repeated) and _may_be_a_verdict(own)]
    others = [own for own in others if not _WORK_IS_LEFT.search(own.text)]
    for own in claims or others:
        for pattern in patterns_for(own):
            if not all(_follows_each_call(pattern, trial.history) for trial in runs.healthy):
                continue
            if noticed is None or _spares_failed_calls(pattern, noticed.history):
                return {pattern: own.line.text}
    return {}


def _says_whose(own: OwnLine, lines: list[OwnLine]) -> bool:
    """By a task's id, or by a number that counts up from one line of its shape to the next."""
    alike = [other for other in lines if other.shape == own.shape]
    return bool(own.ordinal or own.task_ids) or all(_has_number(one, number) for number, one in enumerate(alike, 1))


def _has_number(own: OwnLine, number: int) -> bool:
    return bool(re.search(rf"(?<![\d.:])0*{number}(?!\d|[.:]\d)", own.text))


def _may_be_a_verdict(own: OwnLine) -> bool:
    return not (is_about_another_step(own.text) or announced_wait_s(own.text) or own.quotes_an_agent)


def _follows_each_call(pattern: str, history: History) -> bool:
    """A loop may close its last call in other words."""
    calls, matches = history.work_calls, find_blocks(pattern, shown_lines(history))
    return len(calls) - 1 <= len(matches) <= len(calls) and all(match.at > calls[0].started for match in matches)


def _spares_failed_calls(pattern: str, history: History) -> bool:
    told = Told(replace(history, profile=replace(history.profile, terminal=TerminalPatterns(done=pattern))))
    return not any(claim.call and claim.call.failed for claim in told.done)


def _success(draft: Draft, runs: Comparison) -> Learned:
    """A line that closes each healthy run. It must close no other, unless it can only mean that all went well."""
    history = runs.healthy[0].history
    if not all(went_well(trial.history) for trial in runs.healthy):
        return {}
    words = HealthyWords(history, TASK_IDS)
    closing = [own for own in words.lines if words.counts[own.shape] == 1 and own.at > history.work_calls[-1].started]
    claims = sorted((own for own in closing if reads_as_success(own.text)), key=lambda own: not is_emphatic(own.text))
    # A loop may well succeed after one failed call, and a plan cannot.
    bad = [*runs.unfinished, *(runs.one_fails[:1] if draft.keys.work == "tasks" else [])]
    others = [own for own in reversed(closing) if _may_be_a_verdict(own)]
    # A line with a number may be a total that failing agents only bring to nothing. A run with no marker shows that.
    if not any(trial.draft.keys.agent.says_done != draft.keys.agent.says_done for trial in bad):
        others = [own for own in others if not re.search(r"\d", own.text)]
    for own in claims or others:
        for pattern in patterns_for(own):
            if not all(_count(pattern, trial.history) == 1 for trial in runs.healthy):
                continue
            is_only_for_success = all(trial.exited and not _count(pattern, trial.history) for trial in bad)
            if is_only_for_success or (claims and is_emphatic(own.text)):
                return {pattern: own.line.text}
    return {}


def _count(pattern: str, history: History) -> int:
    return len(find_blocks(pattern, shown_lines(history)))
