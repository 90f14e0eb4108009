"""Finds the transcripts and the journal among the files that a run wrote. A second run must have them too."""

import fnmatch
import re
from collections.abc import Collection

from msgspec.structs import replace

from canary.history import History, Line
from canary.onboarding.draft import Draft, escaped
from canary.onboarding.learn.comparison import Comparison
from canary.onboarding.line_patterns import patterns_for
from canary.onboarding.trials import TASK_IDS, Trial
from canary.reading.coverage import uncovered
from canary.reading.own_lines import OwnLines
from canary.reading.wrapped import is_in_some_log
from canary.spec.profile import JournalKeys, TranscriptSources
from canary.spec.server import Server

_IDS = "|".join(TASK_IDS)
# What will differ in another run: numbers and the ids of our tasks or, as with a random id, the whole word around one.
_VARIES = (re.compile(rf"\d+|{_IDS}"), re.compile(rf"[\w-]*(?:\d|{_IDS})[\w-]*"))
_PART_OF_A_RANDOM_ID = re.compile(r"(?<![a-zA-Z])[a-f]+\*|\*[a-f]+(?![a-zA-Z])")
_JOURNAL_LINES_MIN = 2


def learn(draft: Draft, runs: Comparison, users_files: Collection[str]) -> Draft:
    if not runs.healthy:
        return draft
    globs = _globs(runs, users_files)
    draft = draft.with_keys(transcript=_transcripts(globs, runs), journal=_journal(globs, runs))
    return _with_server_log(draft, globs, runs.healthy[0].history)


def _with_server_log(draft: Draft, globs: list[str], history: History) -> Draft:
    """A harness that serves or detaches, and then prints nothing, tells its user in a log."""
    is_silent = not any(line.at > history.work_calls[0].started for line in _printed(history))
    logs = [glob for glob in globs if "*" not in glob and glob.endswith((".log", ".out"))]
    is_in_the_background = history.seen.detached or draft.keys.server
    if not (logs and is_silent and is_in_the_background):
        return draft
    return draft.with_keys(server=replace(draft.keys.server or Server(), log=logs))


def _transcripts(globs: list[str], runs: Comparison) -> TranscriptSources | None:
    """Files that hold all that each agent said. One that each call overwrites is a scratch file."""
    fitting = [glob for glob in globs if all(_holds_all_said(glob, trial) for trial in runs.healthy)]
    return TranscriptSources(fitting) if fitting else None


def _holds_all_said(glob: str, trial: Trial) -> bool:
    texts = _texts(glob, trial)
    said = [one.text.partition("\n")[0] for call in trial.history.work_calls for one in call.written.said]
    return bool(said) and all(is_in_some_log(words, texts) for words in said)


def _journal(globs: list[str], runs: Comparison) -> JournalKeys | None:
    """A file that holds every line printed between the first call and the last. It may lack a banner or a summary."""
    fitting = [glob for glob in globs if all(_is_journal(glob, trial) for trial in runs.healthy)]
    best = min(fitting, key=lambda glob: len(_lacking(glob, runs.healthy[0])), default=None)
    if best is None:
        return None
    ignored: list[str] = []
    for trial in runs.healthy:
        own_lines = OwnLines(trial.history, TASK_IDS)
        for line in _lacking(best, trial):
            if not any(re.search(pattern, line.text) for pattern in ignored):
                patterns = patterns_for(own_lines.of(line), {})
                ignored.append(patterns[-1] if patterns else f"^{escaped(line.text)}$")
    return JournalKeys(best, ignore=ignored)


def _is_journal(glob: str, trial: Trial) -> bool:
    calls, printed, lacking = trial.history.work_calls, _printed(trial.history), _lacking(glob, trial)
    kept = len(printed) - len(lacking)
    if kept < max(_JOURNAL_LINES_MIN, len(lacking)):
        return False
    return not any(calls[0].started < line.at < calls[-1].started for line in lacking)


def _lacking(glob: str, trial: Trial) -> list[Line]:
    return uncovered(JournalKeys(glob), _printed(trial.history), _texts(glob, trial))


def _printed(history: History) -> list[Line]:
    assert history.seen.last_snapshot
    return [line for line in history.seen.last_snapshot.lines if line.text.strip()]


def _globs(runs: Comparison, users_files: Collection[str]) -> list[str]:
    """For each file that the harness wrote, the narrowest that also finds a file in each other run."""
    first = runs.healthy[0]
    agents_work = {name for call in first.history.calls for name in call.effects.files}
    # A case removes the old logs that a glob finds, so it must find nothing else. An old log has a number in its path.
    no_logs = [name for name in users_files if name not in first.outcome.new_files and not re.search(r"\d", name)]
    globs = set()
    for name in first.outcome.new_files.keys() - agents_work:
        for glob in (_with_stars(name, varies) for varies in _VARIES):
            if _recurs(glob, runs) and not any(_fits(glob, one) for one in no_logs):
                globs.add(glob)
                break
    return sorted(globs)


def _recurs(glob: str, runs: Comparison) -> bool:
    """Hex digits between the stars are part of a random id, which another run's file might share by chance."""
    return not _PART_OF_A_RANDOM_ID.search(glob) and all(_texts(glob, trial) for trial in runs.healthy)


def _with_stars(name: str, varies: re.Pattern[str]) -> str:
    return re.sub(r"\*(?:[-_.:T]?\*)+", "*", varies.sub("*", re.sub(r"[\[\]?]", "*", name)))


def _fits(glob: str, name: str) -> bool:
    return fnmatch.fnmatchcase(name, glob) and name.count("/") == glob.count("/")


def _texts(glob: str, trial: Trial) -> list[str]:
    return [text for name, text in sorted(trial.outcome.new_files.items()) if _fits(glob, name)]
