"""`canary init`: watches a harness run with healthy stubs, and writes the profile that fits what it saw."""

import json
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import msgspec

from canary.checks.journal import uncovered
from canary.execution.case_runner import CaseRunner
from canary.execution.outcome import RunOptions
from canary.model.case import Case
from canary.model.history import Call, Fetched, History
from canary.model.plain import plain
from canary.model.profile import Journal, Transcript
from canary.model.profile_loader import load_profile
from canary.model.scenario import Scenario, ScenarioFile, Task
from canary.onboarding.draft import Draft, draft_from, find_marker, literal

_PROBE = Scenario(
    "init", "init", ScenarioFile(1, sentinel=False, task=[Task(name) for name in ("one", "two", "three")])
)
_EVERYTHING = Transcript(["**/*"])
_COUNT_FLAG = re.compile(r"-[ni]|--(max|iterations?|count|runs|loops|times|calls|max[-_](iter|loop|run|call)\w*)")
_BULLET = re.compile(r"\s*([-*] \[ \] |[-*] |\d+[.)] )?")


class DraftedProfile(NamedTuple):
    text: str
    told: list[str]  # What was seen, and what is missing.
    works: bool


def probe(command: list[str], profile_path: Path) -> DraftedProfile:
    """Once as it was typed, to learn from; and once by the profile, to prove that it works."""
    draft = draft_from(command, profile_path.parent)
    with tempfile.TemporaryDirectory() as folder, CaseRunner(Path(folder)) as suite:

        def run() -> History:
            (path := Path(folder, "draft.toml")).write_text(draft.text(), encoding="utf-8")
            profile = load_profile(str(path))
            watching = msgspec.structs.replace(
                profile.file, transcript=_EVERYTHING, agent=msgspec.structs.replace(profile.file.agent, lenient=True)
            )
            profile = msgspec.structs.replace(profile, path=str(profile_path.absolute()), file=watching)
            outcome = suite.run(Case(_PROBE, profile, "pipe", "claude", 0), RunOptions(history=True))
            outcome.judged()
            assert outcome.history
            return outcome.history

        told = _learn(draft, run())
        history = run()
    _find_outputs(draft, history)
    told += [f"It keeps {what} in {where}." for what, where in _outputs(draft) if where]
    missing = _missing(history)
    return DraftedProfile(draft.text(), told + missing, works=not missing)


def _outputs(draft: Draft) -> list[tuple[str, str | None]]:
    return [("transcripts", ", ".join(draft.transcripts)), ("what it prints", draft.journal)]


def _learn(draft: Draft, history: History) -> list[str]:
    calls = history.task_calls
    told = [
        f"It made {len(calls)} call{'s' * (len(calls) != 1)}, such as: {calls[0].agent} {' '.join(calls[0].argv)[:200]}"
    ]
    notes = sorted({note for call in history.calls for note in call.notes})
    draft.lenient = any("would have refused" in note for note in notes)
    draft.says_done = find_marker([call.prompt for call in calls]) or draft.says_done
    for name, text in draft.files.items():
        if template := _as_plan(text, calls):
            draft.files[name], draft.work = template, "tasks"
            told.append(f"Each call's prompt holds one line of {name}, so that file is its plan.")
            break
    numbers = [index for index, word in enumerate(draft.command) if re.fullmatch(r"(--[\w-]+=)?\d+", word)]
    for index in numbers:
        flag, _, count = draft.command[index].rpartition("=")
        if _COUNT_FLAG.fullmatch(flag or draft.command[index - 1]) or (len(numbers) == 1 and int(count) == len(calls)):
            draft.command[index] = f"{flag}{'=' * bool(flag)}{{{{ calls }}}}"
            break
    return told + notes + [f"Its completion marker seems to be {draft.says_done}."] * bool(draft.says_done)


def _as_plan(text: str, calls: list[Call]) -> str | None:
    """If the calls each quote a different line of this file, the file with those lines made from the tasks."""
    lines = text.split("\n")
    used: dict[int, str] = {}
    for call in calls:
        quoted = {index: form for index, line in enumerate(lines) if (form := _task_line(line, call.prompt))}
        if len(quoted) != 1:
            return None
        used |= quoted
    if len(used) < 2:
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
        return f"{bullet}{{{{ task.prompt }}}}" if len(words) > 3 and words in prompt and words[0] != "#" else None
    quoted = [key for key, value in fields.items() if isinstance(value, str) and len(value) > 4 and value in prompt]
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
    names = "|".join(task.id for task in _PROBE.file.task)

    def as_glob(path: str) -> str:
        *folders, name = (re.sub(rf"[\w-]*\d[\w-]*|\b({names})\b", "*", part) for part in path.split("/"))
        return "/".join([*folders, name])

    holding = [path for path, text in texts.items() if any(word in plain(text) for word in words)]
    draft.transcripts = sorted({as_glob(path) for path in holding})
    printed = [line for line in history.last_snapshot.lines if line.text]
    bare = {path: len(uncovered(Journal(path), printed, [text])) for path, text in texts.items()}
    if bare and bare[best := min(bare, key=bare.__getitem__)] * 2 < len(printed):
        draft.journal = as_glob(best)


def _missing(history: History) -> list[str]:
    played = {call.task_id for call in history.calls}
    if history.ending != "exited":
        why = f"It did not end: {history.ending_detail}."
        return [f"{why} Give it `{{{{ calls }}}}` as its limit in `command`, or its marker in `agent.says_done`."]
    if not all(task.id in played for task in _PROBE.file.task):
        advice = "Give it `{{ calls }}` as its limit in `command`, or make its plan from `tasks` under [files]."
        return [f"It made {len(history.calls)} of the 3 calls that the test run needed. {advice}"]
    if history.exit_code:
        advice = "If it waits for a marker, check `agent.says_done`."
        return [f"It exited {history.exit_code} although every agent succeeded. {advice}"]
    return []
