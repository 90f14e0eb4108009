"""`canary record`: a real agent's output or session log, or a `runplan` run, as a scenario that replays it."""

import functools
import shlex
from pathlib import Path, PurePath
from typing import Any

from canary.agents.recording import Mask, Recording, StepTable, masked_step, record, without_homes
from canary.agents.session_logs.rows import json_lines
from canary.agents.session_logs.turn import LoggedTurn
from canary.errors import InputError
from canary.onboarding.record_input import read_recorded, refuse_unknown_json, session_in
from canary.runner.workspace.private_values import masker_in
from canary.runplan.core.errors import RunplanError
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.phases import beside
from canary.runplan.core.views.projections import Attempt, View
from canary.runplan.host.journal import Follower
from canary.runplan.host.session import read_setup
from canary.spec.document import FILE_BYTES_MAX, read_text
from canary.spec.scenario_loader import TASKS_MAX
from canary.spec.version import VERSION
from canary.text.toml_text import document

Table = dict[str, Any]

_SIGNALS = {-9: "kill", -15: "term", -11: "segv"}
_BY_THE_AGENT = ("launch-failed", "agent-error", "agent-killed", "reply-unmarked", "rate-limited", "auth-failed")
_REPLAYED = (*_BY_THE_AGENT, "review-rejected", "verify-failed", "dependency-blocked")
_TEXT_CHARS_TRIED = (None, 4000, 400)  # To fit a long session into a scenario: whole texts first, then shorter ones.


def _masker_for(source: Path, is_run: bool) -> Mask:
    """It has read the whole source, so a key that is named in one place is masked in every other."""
    home, masker = str(Path.home()), masker_in(Path.cwd())
    folder = source if source.is_dir() else source.parent
    paths = folder.glob("logs/*/*") if is_run else (source, source.with_suffix(".stderr"))
    for path in paths:
        if path.is_file():
            masker = masker.having_read(read_recorded(path))

    @functools.cache
    def mask(text: str) -> str:
        text = masker.mask(text)
        return without_homes(text.replace(f"{home}/", "~/") if home != "/" else text)

    return mask


def scenario_of(source: Path, exit_code: int | None) -> str:
    try:
        is_run = source.is_dir() or source.name == "journal.jsonl"
        mask = _masker_for(source, is_run)
        text = _scenario_of_run(source, mask) if is_run else _scenario_of_file(source, exit_code, mask)
    except RecursionError:
        raise InputError(f"{source}: its JSON is nested too deeply. Remove the line that is.") from None
    if not _fits(text):
        raise _too_large(source)
    return text


def _fits(text: str) -> bool:
    return len(text.encode(errors="replace")) <= FILE_BYTES_MAX


def _too_large(source: Path) -> InputError:
    problem = f"its scenario would be over the limit of {FILE_BYTES_MAX >> 20} MiB"
    return InputError(f"{source}: {problem}. Record one agent's output, and only its first and last lines.")


def _scenario_of_run(source: Path, mask: Mask) -> str:
    journal = source / "journal.jsonl" if source.is_dir() else source
    if not journal.is_file():
        next_action = "Name one session's file, or one run's folder, such as .runplan/<runId>."
        raise InputError(f"{source}: no journal.jsonl here. {next_action}")
    return _document(source, *_run_tasks(journal, mask), mask)


def _scenario_of_file(source: Path, exit_code: int | None, mask: Mask) -> str:
    text = read_recorded(source)
    lines = json_lines(str(source), text)
    if session := session_in(source, lines):
        return _scenario_of_session(source, *session, exit_code, mask)
    if not _fits(text):
        raise _too_large(source)
    refuse_unknown_json(source, text, lines)
    return _document(source, *_one_task(source, text, exit_code, mask), mask)


def _scenario_of_session(source: Path, agent: str, turns: list[LoggedTurn], exit_code: int | None, mask: Mask) -> str:
    if len(turns) > TASKS_MAX:
        raise InputError(
            f"{source}: it has over {TASKS_MAX} prompts, too many for a scenario. Keep only its last lines."
        )
    for chars_max in _TEXT_CHARS_TRIED:
        tasks = _session_tasks(turns, exit_code, functools.partial(_masked_and_cut, mask, chars_max))
        note = f"# To fit the limit on size, texts were cut to {chars_max} characters.\n" if chars_max else ""
        if _fits(text := note + _document(source, tasks, {agent}, mask)):
            return text
    raise _too_large(source)


def _masked_and_cut(mask: Mask, chars_max: int | None, text: str) -> str:
    """Masked first: half a key no longer looks like one."""
    text = mask(text)
    if chars_max is None or len(text) <= chars_max:
        return text
    return f"{text[: chars_max // 2]} [cut] {text[-chars_max // 2 :]}"


def _session_tasks(turns: list[LoggedTurn], exit_code: int | None, mask: Mask) -> list[Table]:
    """A task for each prompt. `exit_code` is that of the last."""
    tasks = []
    for number, turn in enumerate(turns, 1):
        steps = [masked_step(step, mask) for step in turn.steps]
        steps += _exit_steps(turn.succeeded, exit_code if number == len(turns) else None)
        task_id = "replay" if len(turns) == 1 else f"prompt-{number}"
        tasks.append({"id": task_id, "expect": None if turn.succeeded else "blocked", "steps": steps})
    return tasks


def _exit_steps(succeeded: bool | None, exit_code: int | None) -> list[StepTable]:
    if exit_code is not None:
        return [{"exit": exit_code}]
    return [{"exit": 1}] if succeeded is None else []


def _document(source: Path, tasks: list[Table], agents: set[str], mask: Mask) -> str:
    head = {
        "version": VERSION,
        "title": mask(f"A replay of {source.name}"),
        "tags": ["recorded"],
        "agents": sorted(agents),
    }
    return document(_given({**head, "task": list(map(_given, tasks))}))


def _given(table: Table) -> Table:
    return {key: value for key, value in table.items() if value not in (None, [])}


def _one_task(source: Path, stdout: str, exit_code: int | None, mask: Mask) -> tuple[list[Table], set[str]]:
    sibling = source.with_suffix(".stderr")
    stderr = read_text(sibling, "replace") if sibling != source and sibling.is_file() else ""
    recording = record(stdout, stderr, mask)
    if not recording.steps:
        raise InputError(f"{source}: the file is empty, so there is nothing to replay. Name an agent's output.")
    steps, succeeded = recording.steps, recording.succeeded
    if recording.agent is None and stdout.strip() and not exit_code:  # Plain text is a final reply.
        steps = [step for step in steps if "stderr" in step] + [{"say": mask(stdout).strip().replace("{{", "{ {")}]
        succeeded = True
    else:
        steps = steps + _exit_steps(succeeded, exit_code)
    task = {"id": "replay", "expect": None if succeeded else "blocked", "steps": steps}
    return [task], {recording.agent} if recording.agent else set()


def _run_tasks(journal: Path, mask: Mask) -> tuple[list[Table], set[str]]:
    view, setup = View(), journal.with_name("setup.json")
    try:
        for event in Follower(journal).records():
            view.apply(event)
        deps = {task.id: task.deps for task in read_setup(setup).plan.tasks} if setup.exists() else {}
    except RunplanError as error:
        raise InputError(" ".join([f"{error.message}.", *(step.description for step in error.next_actions)])) from None
    tasks = []
    for state in view.run.tasks.values():
        attempts = [attempt for attempt in view.attempts.values() if attempt.task_id == state.id]
        steps = _task_steps(journal.parent, attempts, mask)
        tasks.append({"id": state.id, "deps": deps.get(state.id), **_expectation(state.block, mask), **steps})
    if not view.attempts:
        raise InputError(f"{journal}: no agent ran, so there is nothing to replay. Name another run.")
    return tasks, {attempt.agent for attempt in view.attempts.values() if attempt.agent}


def _task_steps(folder: Path, attempts: list[Attempt], mask: Mask) -> Table:
    """The last attempt of each phase gives its default steps, and each earlier one gets a `when` with its number."""
    coders = [_attempt_steps(folder, attempt, mask) for attempt in attempts if attempt.phase != "review"]
    reviews = [_attempt_steps(folder, attempt, mask) for attempt in attempts if attempt.phase == "review"]
    when: list[Table] = [{"attempt": number, "steps": steps} for number, steps in enumerate(coders[:-1], 1)]
    when += [{"seat": "review", "attempt": number, "steps": steps} for number, steps in enumerate(reviews[:-1], 1)]
    if reviews:
        when.append({"seat": "review", "steps": reviews[-1]})
    return {"steps": coders[-1] if coders else None, "when": when}


def _expectation(block: ev.TaskQuarantined | None, mask: Mask) -> Table:
    """A failure of the work is replayed by a verify command that prints what the real one did."""
    if block is None:
        return {}
    expected: Table = {"expect": "blocked", "class": block.failure_class if block.failure_class in _REPLAYED else None}
    if block.phase in ("verify", "gate", "land") or block.failure_class == "no-change":
        output = mask(block.output_tail or block.cause or "").replace("{{", "{ {").replace("\0", "")
        expected["verify"] = [f"printf %s {shlex.quote(output)}; exit 1"]
    return expected


def _attempt_steps(folder: Path, attempt: Attempt, mask: Mask) -> list[StepTable]:
    raw = folder / "logs" / attempt.task_id / beside(PurePath(attempt.log_path or "").name, "raw")
    recording: Recording = record(read_text(raw, "replace") if raw.is_file() else "", "", mask)
    steps = recording.steps
    if recording.succeeded and attempt.status != "done":  # The agent ended normally, but not with `STATUS: done`.
        steps = [{**step, "verbatim": True} if "frame" in step else step for step in steps]
    if recording.succeeded is None:  # Its stderr was not kept apart, but the cause quotes it.
        steps = steps + record("", f"{attempt.note or 'it never ended'}\n", mask).steps
    code = 1 if attempt.exit_code is None else attempt.exit_code
    if code >= 0:
        return [*steps, {"exit": code}]
    return steps if recording.succeeded else [*steps, {"signal": _SIGNALS.get(code, "kill")}]
