"""`canary init`: watches a harness run with healthy stubs, and writes the profile that fits what it saw."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from canary.checks.coverage import uncovered
from canary.execution.case_runner import CaseRunner
from canary.execution.outcome import RunOptions
from canary.model.case import DEFAULT_AGENT, Case
from canary.model.history import Call, Fetched, History, Line
from canary.model.plain import count_of, plain
from canary.model.profile import JournalKeys, TranscriptSources
from canary.model.profile_loader import load_profile
from canary.model.scenario import Scenario, ScenarioFile, Task
from canary.onboarding.draft import Draft, draft_from, find_marker, literal

_PROBE = Scenario(
    "init", "init", ScenarioFile(1, sentinel=False, task=[Task(name) for name in ("one", "two", "three")])
)
_EVERYTHING = TranscriptSources(["**/*"])
_COUNT_FLAG = re.compile(r"-[ni]|--(max|iterations?|count|runs|loops|times|calls|max[-_](iter|loop|run|call)\w*)")
_BULLET = re.compile(r"\s*([-*] \[ \] |[-*] |\d+[.)] )?")

_SHOWN_ARGV_CHARS = 200
_PLAN_LINES_MIN = 2  # One line that every call quotes is a prompt, and not a plan.
_QUOTED_LINE_CHARS_MIN = 4  # A shorter text could be in a prompt by chance.
_QUOTED_FIELD_CHARS_MIN = 5  # The same, and a record's `"type": "task"` is in many prompts.
_JOURNAL_LACKS_MAX = 1 / 2  # A file is taken for the journal if it lacks less than this share of the printed lines.


class DraftedProfile(NamedTuple):
    text: str
    told: list[str]  # What was seen, and what is missing.
    works: bool


def probe(command: list[str], profile_path: Path) -> DraftedProfile:
    """Once as it was typed, to learn from; and once by the profile, to prove that it works."""
    draft = draft_from(command, profile_path.parent)
    with tempfile.TemporaryDirectory() as folder, CaseRunner(Path(folder)) as runner:

        def run() -> tuple[History, bool]:
            """The history, and whether a stub took a call that the real CLI would have refused."""
            (path := Path(folder, "draft.toml")).write_text(draft.text(), encoding="utf-8")
            profile = load_profile(str(path))
            watching = msgspec.structs.replace(
                profile.file, transcript=_EVERYTHING, agent=msgspec.structs.replace(profile.file.agent, lenient=True)
            )
            profile = msgspec.structs.replace(profile, path=str(profile_path.absolute()), file=watching)
            outcome = runner.run(Case(_PROBE, profile, "pipe", DEFAULT_AGENT, 0), RunOptions(history=True, twin=False))
            outcome.judged()
            assert outcome.history
            return outcome.history, outcome.waived_refusal

        history, draft.lenient = run()
        told = _learn(draft, history)
        history, _ = run()
    _find_outputs(draft, history)
    told += [f"It keeps {what} in {where}." for what, where in _outputs(draft) if where]
    missing = _missing(history)
    return DraftedProfile(draft.text(), told + missing, works=not missing)


def _outputs(draft: Draft) -> list[tuple[str, str | None]]:
    return [("transcripts", ", ".join(draft.transcripts)), ("what it prints", draft.journal)]


def _learn(draft: Draft, history: History) -> list[str]:
    calls = history.task_calls
    example = f"{calls[0].agent} {' '.join(calls[0].argv)[:_SHOWN_ARGV_CHARS]}"
    told = [f"It made {count_of(len(calls), 'call')}, such as: {example}"]
    draft.says_done = find_marker([call.prompt for call in calls]) or draft.says_done
    for name, text in draft.files.items():
        if template := _as_plan(text, calls):
            draft.files[name], draft.work = template, "tasks"
            told.append(f"Each call's prompt holds one line of {name}, so that file is its plan.")
            break
    _template_the_count(draft.command, len(calls))
    told += sorted({note for call in history.calls for note in call.notes})
    if draft.says_done:
        told.append(f"Its completion marker seems to be {draft.says_done}.")
    return told


def _template_the_count(command: list[str], calls: int) -> None:
    """Put `{{ calls }}` for the number that limits the calls: it has such a flag, or is the only one and matches."""
    numbers = [index for index, word in enumerate(command) if re.fullmatch(r"(--[\w-]+=)?\d+", word)]
    for index in numbers:
        flag, equals, count = command[index].rpartition("=")
        if _COUNT_FLAG.fullmatch(flag or command[index - 1]) or (len(numbers) == 1 and int(count) == calls):
            command[index] = f"{flag}{equals}{{{{ calls }}}}"
            return


def _as_plan(text: str, calls: list[Call]) -> str | None:
    """If the calls each quote a different line of this file, the file with those lines made from the tasks."""
    lines = text.split("\n")
    used: dict[int, str] = {}
    for call in calls:
        quoted = {index: form for index, line in enumerate(lines) if (form := _task_line(line, call.prompt))}
        if len(quoted) != 1:
            return None
        used |= quoted
    if len(used) < _PLAN_LINES_MIN:
        return None
    first, form = min(used.items())
    start = re.sub(r"\d+", r"\\d+", re.escape(form.partition("{")[0]))
    others = [line for line in lines[first:] if start and line.strip() and not re.match(start, line)]
    return "\n".join([*lines[:first], f"{{% for task in tasks %}}{form}\n{{% endfor %}}" + "\n".join(others)])


def _task_line(line: str, prompt: str) -> str | None:
    """The line as a template of one task, if the prompt quotes it."""
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        bullet = _BULLET.match(line)[0]  # type: ignore[index]
        words = line[len(bullet) :].strip()
        is_quoted = len(words) >= _QUOTED_LINE_CHARS_MIN and words in prompt and not words.startswith("#")
        return f"{bullet}{{{{ task.prompt }}}}" if is_quoted else None
    return _task_record(fields, prompt)


def _task_record(fields: dict[str, Any], prompt: str) -> str | None:
    """A JSON object as a template of one task, if the prompt quotes one of its texts."""
    texts = {key: value for key, value in fields.items() if isinstance(value, str)}
    quoted = [key for key, text in texts.items() if len(text) >= _QUOTED_FIELD_CHARS_MIN and text in prompt]
    if not quoted:
        return None
    slots = {"id": "id", "deps": "deps", "verify": "verify", max(quoted, key=lambda key: len(fields[key])): "prompt"}
    values = {
        k: f"{{{{ task.{slots[k]} | tojson }}}}" if k in slots else literal(json.dumps(v)) for k, v in fields.items()
    }
    return "{ " + ", ".join(f"{json.dumps(key)}: {value}" for key, value in values.items()) + " }"


def _find_outputs(draft: Draft, history: History) -> None:
    assert history.last_snapshot
    files: list[Fetched] = next(iter(history.last_snapshot.transcripts.values()), [])
    texts = {file.where: file.text for file in files if file.text and not file.where.startswith(".git/")}
    words = [plain(said.text.partition("\n")[0]) for call in history.calls for said in call.said[:1]]
    holding = [path for path, text in texts.items() if any(word in plain(text) for word in words)]
    draft.transcripts = sorted({_as_glob(path) for path in holding})
    draft.journal = _journal_among(texts, history.last_snapshot.lines)


def _journal_among(texts: dict[str, str], screen: list[Line]) -> str | None:
    """The file that holds the most of what was printed, if it holds enough."""
    printed = [line for line in screen if line.text]
    lacking = {path: len(uncovered(JournalKeys(path), printed, [text])) for path, text in texts.items()}
    best = min(lacking, key=lacking.__getitem__, default=None)
    if best is None or lacking[best] >= len(printed) * _JOURNAL_LACKS_MAX:
        return None
    return _as_glob(best)


def _as_glob(path: str) -> str:
    """With `*` for what will differ in another run: words with digits, and the ids of our tasks."""
    ids = "|".join(task.id for task in _PROBE.file.task)
    return re.sub(rf"[\w-]*\d[\w-]*|\b({ids})\b", "*", path)


def _missing(history: History) -> list[str]:
    called = {call.task_id for call in history.calls}
    if history.ending != "exited":
        why = f"It did not end: {history.ending_detail}."
        return [f"{why} Give it `{{{{ calls }}}}` as its limit in `command`, or its marker in `agent.says_done`."]
    if not all(task.id in called for task in _PROBE.file.task):
        advice = "Give it `{{ calls }}` as its limit in `command`, or make its plan from `tasks` under [files]."
        needed = len(_PROBE.file.task)
        return [f"It made {len(history.calls)} of the {needed} calls that the test run needed. {advice}"]
    if history.exit_code:
        advice = "If it waits for a marker, check `agent.says_done`."
        return [f"It exited {history.exit_code} although every agent succeeded. {advice}"]
    return []
