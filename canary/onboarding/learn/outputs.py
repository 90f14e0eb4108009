"""Finds the transcripts and the journal among the files that a run wrote. A second run must have them too."""

import fnmatch
import re

from canary.checks.coverage import uncovered
from canary.checks.observe.own_lines import OwnLines
from canary.checks.wrapped import is_in_log
from canary.model.history import History, Line
from canary.model.profile import JournalKeys, TranscriptSources
from canary.onboarding.draft import Draft, escaped
from canary.onboarding.learn.comparison import Comparison
from canary.onboarding.line_patterns import patterns_for
from canary.onboarding.trials import TASK_IDS, Trial

_VARIES = re.compile(rf"[\w-]*(?:\d|{'|'.join(TASK_IDS)})[\w-]*")
_JOURNAL_LINES_MIN = 2


def learn(draft: Draft, runs: Comparison) -> Draft:
    if not runs.healthy:
        return draft
    return draft.with_keys(transcript=_transcripts(runs), journal=_journal(runs))


def _transcripts(runs: Comparison) -> TranscriptSources | None:
    """Files that hold all that each agent said. One that each call overwrites is a scratch file."""
    globs = [glob for glob in _globs(runs) if all(_holds_all_said(glob, trial) for trial in runs.healthy)]
    return TranscriptSources(globs) if globs else None


def _holds_all_said(glob: str, trial: Trial) -> bool:
    texts = _texts(glob, trial)
    said = [one.text.partition("\n")[0] for call in trial.history.work_calls for one in call.said]
    return bool(said) and all(any(is_in_log(words, text) for text in texts) for words in said)


def _journal(runs: Comparison) -> JournalKeys | None:
    """A file that holds every line printed between the first call and the last. It may lack a banner or a summary."""
    fitting = [glob for glob in _globs(runs) if all(_is_journal(glob, trial) for trial in runs.healthy)]
    best = min(fitting, key=lambda glob: len(_lacking(glob, runs.healthy[0])), default=None)
    if best is None:
        return None
    ignored: list[str] = []
    for trial in runs.healthy:
        own_lines = OwnLines(trial.history, TASK_IDS)
        for line in _lacking(best, trial):
            if not any(re.search(pattern, line.text) for pattern in ignored):
                ignored.append(next(reversed(patterns_for(own_lines.of(line))), f"^{escaped(line.text)}$"))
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
    assert history.last_snapshot
    return [line for line in history.last_snapshot.lines if line.text.strip()]


def _globs(runs: Comparison) -> list[str]:
    """With `*` for what will differ in another run: words with digits, and the ids of our tasks."""
    trial = runs.healthy[0]
    agents_work = {name for call in trial.history.calls for name in call.files}
    names = (name for name in trial.outcome.new_files if name not in agents_work)
    return sorted({re.sub(r"\*(?:[.:]?\*)+", "*", _VARIES.sub("*", re.sub(r"[\[\]?]", "*", name))) for name in names})


def _texts(glob: str, trial: Trial) -> list[str]:
    files = trial.outcome.new_files
    return [
        files[name] for name in sorted(files) if fnmatch.fnmatchcase(name, glob) and name.count("/") == glob.count("/")
    ]
