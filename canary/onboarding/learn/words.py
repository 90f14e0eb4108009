"""Makes the patterns for done, failed and success from the harness's verdicts. One is kept if each run bears it out."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from canary.history import History
from canary.onboarding.draft import Draft
from canary.onboarding.learn.comparison import FAILING_TASK, Comparison
from canary.onboarding.line_patterns import patterns_for
from canary.onboarding.trials import TASK_IDS, Trial
from canary.reading import verdict_lines
from canary.reading.own_lines import OwnLine
from canary.reading.told import Told, shown_matches
from canary.reading.twin_words import TwinWords, went_well
from canary.reading.wording import is_emphatic
from canary.spec.profile import TerminalPatterns

Learned = dict[str, str]  # Patterns, each with the line that it came from.


def learn(draft: Draft, runs: Comparison) -> Draft:
    if not (runs.healthy and runs.one_fails):
        return draft
    words = TwinWords(runs.healthy[0].history, runs.failing_twin, TASK_IDS)
    failed = _failed(words, runs)
    learned = {"done": _done(words, runs, failed), "failed": failed, "success": _success(words, runs, draft)}
    terminal = TerminalPatterns(**{key: "|".join(found) for key, found in learned.items() if found})
    source_lines = {key: list(found.values()) for key, found in learned.items() if found}
    return draft.with_keys(terminal=terminal).but(source_lines=source_lines)


def stops_at_first_failure(runs: Comparison) -> bool:
    """It leaves the next task alone, says why, and exits with an error. To die without a word is no choice."""
    if not runs.one_fails:
        return False
    trial = runs.one_fails[0]
    if not trial.exited or not trial.history.seen.exit_code:
        return False
    is_at_once = [call.task_id for call in trial.history.work_calls] == list(TASK_IDS[:2])
    return is_at_once and bool(_verdicts_on_the_failure(trial, runs))


def _failed(words: TwinWords, runs: Comparison) -> Learned:
    """One pattern for each way in which it says so."""
    learned: Learned = {}
    for trial in runs.one_fails:
        if _says(learned, trial):
            continue
        for pattern, own in _with_patterns(words, _verdicts_on_the_failure(trial, runs)):
            if not any(shown_matches(pattern, other.history) for other in runs.healthy):
                learned[pattern] = own.line.text
                break
    return learned


def _verdicts_on_the_failure(trial: Trial, runs: Comparison) -> list[OwnLine]:
    twin = next((one.history for one in runs.healthy if one.history.given.io == trial.history.given.io), None)
    return verdict_lines.on_a_failed_task(
        replace(trial.history, twin=twin, failing_twin=runs.failing_twin), FAILING_TASK
    )


def _done(words: TwinWords, runs: Comparison, failed: Learned) -> Learned:
    """It follows each healthy call, and no failure that the harness has noticed. Only such a one can test a guess."""
    noticed = next((trial for trial in runs.one_fails if _says(failed, trial)), None)
    for pattern, own in _with_patterns(words, verdict_lines.on_a_good_call(words, may_guess=noticed is not None)):
        if not all(_follows_each_call(pattern, trial.history) for trial in runs.healthy):
            continue
        if noticed is None or _spares_failed_calls(pattern, noticed.history):
            return {pattern: own.line.text}
    return {}


def _follows_each_call(pattern: str, history: History) -> bool:
    """A loop may close its last call in other words."""
    calls, matches = history.work_calls, shown_matches(pattern, history)
    return len(calls) - 1 <= len(matches) <= len(calls) and all(match.at > calls[0].started for match in matches)


def _spares_failed_calls(pattern: str, history: History) -> bool:
    told = Told(replace(history, profile=replace(history.profile, terminal=TerminalPatterns(done=pattern))))
    return not any(claim.call and claim.call.failed for claim in told.done)


def _success(words: TwinWords, runs: Comparison, draft: Draft) -> Learned:
    """It closes each healthy run. It must close no other, unless it can only mean that all went well."""
    if not all(went_well(trial.history) for trial in runs.healthy):
        return {}
    bad = list(runs.unfinished)
    if draft.keys.work == "tasks":  # A loop may well succeed after one failed call, and a plan cannot.
        bad.append(runs.one_fails[0])
    lines = verdict_lines.on_a_good_run(words)
    # A guess with a number may be a total that failing agents only bring to nothing. A run with no marker shows that.
    if all(trial.draft.keys.agent.says_done == draft.keys.agent.says_done for trial in bad):
        lines = [own for own in lines if own.shape in words.after_the_run or not re.search(r"\d", own.text)]
    for pattern, own in _with_patterns(words, lines):
        if not all(len(shown_matches(pattern, trial.history)) == 1 for trial in runs.healthy):
            continue
        closes_no_other = all(trial.exited and not shown_matches(pattern, trial.history) for trial in bad)
        if closes_no_other or (own.shape in words.after_the_run and is_emphatic(own.text)):
            return {pattern: own.line.text}
    return {}


def _with_patterns(words: TwinWords, lines: list[OwnLine]) -> Iterator[tuple[str, OwnLine]]:
    return ((pattern, own) for own in lines for pattern in patterns_for(own, words.statuses_in(own)))


def _says(patterns: Learned, trial: Trial) -> bool:
    return any(shown_matches(pattern, trial.history) for pattern in patterns)
