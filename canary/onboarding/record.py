"""`canary record`: a real agent's output, or a `runplan` run, as a scenario that replays it."""

import os
import shlex
from pathlib import Path, PurePath
from typing import Any

from canary.agents.recording import SECRET_CHARS_MIN, Recording, StepTable, mask_text, record
from canary.engine.core import events as ev
from canary.engine.core.errors import RunplanError
from canary.engine.core.masking import Secrets, secrets_in
from canary.engine.core.phases import beside
from canary.engine.core.projections import Attempt, View
from canary.engine.host.journal import Follower
from canary.engine.host.session import read_setup
from canary.model.document import FILE_BYTES_MAX, read_text
from canary.model.errors import InputError
from canary.model.toml_text import document

Table = dict[str, Any]

_SIGNALS = {-9: "kill", -15: "term", -11: "segv"}
_BY_THE_AGENT = ("launch-failed", "agent-error", "agent-killed", "reply-unmarked", "rate-limited", "auth-failed")
_REPLAYED = (*_BY_THE_AGENT, "review-rejected", "verify-failed", "dependency-blocked")


def _mask(text: str) -> str:
    home = str(Path.home())
    text = Secrets(secrets_in(os.environ).values()).mask(text) if len(text) >= SECRET_CHARS_MIN else text
    return mask_text(text.replace(f"{home}/", "~/") if home != "/" else text)


def scenario_of(source: Path, exit_code: int | None) -> str:
    journal = source / "journal.jsonl" if source.is_dir() else source
    if source.is_dir() or source.name == "journal.jsonl":
        if not journal.is_file():
            raise InputError(f"{source}: no journal.jsonl here. Name one run's folder, such as .runplan/<runId>.")
        tasks, agents = _run_tasks(journal)
    else:
        tasks, agents = _one_task(source, exit_code)
    head = {"version": 1, "title": _mask(f"A replay of {source.name}"), "tags": ["recorded"], "agents": sorted(agents)}
    text = document(_given({**head, "task": list(map(_given, tasks))}))
    if len(text.encode(errors="replace")) > FILE_BYTES_MAX:
        problem = f"its scenario would be over the limit of {FILE_BYTES_MAX >> 20} MiB"
        raise InputError(f"{source}: {problem}. Record one agent's output, and only its first and last lines.")
    return text


def _given(table: Table) -> Table:
    return {key: value for key, value in table.items() if value not in (None, [])}


def _one_task(source: Path, exit_code: int | None) -> tuple[list[Table], set[str]]:
    sibling = source.with_suffix(".stderr")
    stderr = read_text(sibling, "replace") if sibling != source and sibling.is_file() else ""
    stdout = read_text(source, "replace")
    recording = record(stdout, stderr, _mask)
    if not recording.steps:
        raise InputError(f"{source}: the file is empty, so there is nothing to replay. Name an agent's output.")
    steps, succeeded = recording.steps, recording.succeeded
    if recording.agent is None and stdout.strip() and not exit_code:  # Plain text is a final reply.
        steps = [step for step in steps if "stderr" in step] + [{"say": _mask(stdout).strip().replace("{{", "{ {")}]
        succeeded = True
    elif exit_code is not None or succeeded is None:
        steps = [*steps, {"exit": 1 if exit_code is None else exit_code}]
    task = {"id": "replay", "expect": "done" if succeeded else "blocked", "steps": steps}
    return [task], {recording.agent} if recording.agent else set()


def _run_tasks(journal: Path) -> tuple[list[Table], set[str]]:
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
        steps = _task_steps(journal.parent, attempts)
        tasks.append({"id": state.id, "deps": deps.get(state.id), **_expectation(state.block), **steps})
    if not view.attempts:
        raise InputError(f"{journal}: no agent ran, so there is nothing to replay. Name another run.")
    return tasks, {attempt.agent for attempt in view.attempts.values() if attempt.agent}


def _task_steps(folder: Path, attempts: list[Attempt]) -> Table:
    """The last attempt of each phase gives its default steps, and each earlier one gets a `when` with its number."""
    coders = [_attempt_steps(folder, attempt) for attempt in attempts if attempt.phase != "review"]
    reviews = [_attempt_steps(folder, attempt) for attempt in attempts if attempt.phase == "review"]
    when: list[Table] = [{"attempt": number, "steps": steps} for number, steps in enumerate(coders[:-1], 1)]
    when += [{"seat": "review", "attempt": number, "steps": steps} for number, steps in enumerate(reviews[:-1], 1)]
    if reviews:
        when.append({"seat": "review", "steps": reviews[-1]})
    return {"steps": coders[-1] if coders else None, "when": when}


def _expectation(block: ev.TaskQuarantined | None) -> Table:
    """A failure of the work is replayed by a verify command that prints what the real one did."""
    if block is None:
        return {}
    expected: Table = {"expect": "blocked", "class": block.failure_class if block.failure_class in _REPLAYED else None}
    if block.phase in ("verify", "gate", "land") or block.failure_class == "no-change":
        output = _mask(block.output_tail or block.cause or "").replace("{{", "{ {").replace("\0", "")
        expected["verify"] = [f"printf %s {shlex.quote(output)}; exit 1"]
    return expected


def _attempt_steps(folder: Path, attempt: Attempt) -> list[StepTable]:
    raw = folder / "logs" / attempt.task_id / beside(PurePath(attempt.log_path or "").name, "raw")
    recording: Recording = record(read_text(raw, "replace") if raw.is_file() else "", "", _mask)
    steps = recording.steps
    if recording.succeeded and attempt.status != "done":  # The agent ended normally, but not with `STATUS: done`.
        steps = [{**step, "verbatim": True} if "frame" in step else step for step in steps]
    if recording.succeeded is None:  # Its stderr was not kept apart, but the cause quotes it.
        steps = steps + record("", f"{attempt.note or 'it never ended'}\n", _mask).steps
    code = 1 if attempt.exit_code is None else attempt.exit_code
    if code < 0 and recording.succeeded:
        return steps
    return [*steps, {"signal": _SIGNALS.get(code, "kill")} if code < 0 else {"exit": code}]
