"""`journal-sound` and `crash-safe`: the journal is whole and true, also when its writer is killed."""

import re
from collections import Counter
from collections.abc import Iterator

from canary.checks.common import at, on_screen
from canary.checks.journal import uncovered
from canary.checks.records import Record, at_path, lines_of, parse, picks, records_of, texts_of
from canary.model.finding import Finding
from canary.model.history import History
from canary.model.plain import shorten
from canary.model.profile import Journal
from canary.model.truth import task_truths


def journal_sound(history: History) -> Finding:
    journal = history.profile.journal
    if journal is None or journal.format != "jsonl":
        return Finding.skipped("the profile has no JSONL journal")
    if not (texts := texts_of(history.last_snapshot)):
        return Finding.failed("there was no journal at the end")
    ended_well = history.ending == "exited" and not (history.crash and history.interrupted)
    for text in texts:
        lines = list(zip(text.split("\n"), lines_of(text), strict=True))
        for number, (line, record) in enumerate(lines if ended_well else lines[:-1], 1):
            if not isinstance(record, dict) and line.strip():
                return Finding.failed(f"line {number} of the journal is not a record", [shorten(line)])
    problems = [problem for text in texts for problem in _incoherent(history, journal, records_of([text]))]
    records = records_of(texts)
    problems += _untrue(history, journal, records, complete=history.ending == "exited" and not history.acts)
    if problems:
        return Finding.failed(problems[0], problems[1:6])
    return Finding.passed(f"its {len(records)} records parse, and agree with each other and with the stubs")


def _incoherent(history: History, journal: Journal, records: list[Record]) -> Iterator[str]:
    task_ids = {task.id for task in history.tasks}
    owners: dict[str, object] = {}
    first, run_id = (at_path(records[0], path) if records else None for path in (journal.seq, journal.run_id))
    for number, record in enumerate(records, 1):
        if journal.seq and (first not in (0, 1) or at_path(record, journal.seq) != first + number - 1):
            yield f"seq has a gap: record {number} has {at_path(record, journal.seq)}"
            return
        if journal.run_id and at_path(record, journal.run_id) != (run_id or "an id"):
            yield f"record {number} lacks the run's id"
        task_id, attempt_id = at_path(record, journal.task_id), at_path(record, journal.attempt_id)
        if task_id is not None and history.profile.work == "tasks" and str(task_id) not in task_ids:
            yield f"record {number} is about {task_id}, which is no task"
        starts = picks(journal.started, record)
        if starts and journal.attempt_id and (attempt_id is None or str(attempt_id) in owners):
            yield f"record {number} starts an attempt without an id of its own"
        elif attempt_id is not None and journal.started and not starts:
            if owners.get(str(attempt_id), "nobody") != task_id:
                yield f"record {number} names an attempt that task {task_id} never started"
        elif attempt_id is not None:
            owners[str(attempt_id)] = task_id


def _untrue(history: History, journal: Journal, records: list[Record], complete: bool) -> Iterator[str]:
    """`complete`: the run went to its own end, so what is not recorded is missing."""
    if journal.task_id is None or history.profile.work != "tasks":
        return
    started: Counter[str] = Counter()
    ends: dict[str, str] = {}
    for record in records:
        task_id = str(at_path(record, journal.task_id))
        started[task_id] += picks(journal.started, record)
        if picks(journal.done, record) or picks(journal.blocked, record):
            ends[task_id] = "done" if picks(journal.done, record) else "blocked"
    for truth in task_truths(history).values():
        count, calls = started[truth.id], len(truth.calls)
        if journal.started and (count < calls or (complete and count > calls and not history.time_limit_s)):
            yield f"the journal has {count} attempts of {truth.id}, but its agent ran {calls} times"
        state = "blocked" if truth.blocked else truth.state
        declared = {"done": journal.done, "blocked": journal.blocked}.get(state)
        if declared and not history.acts and ends.get(truth.id, "unsettled" if complete else state) != state:
            yield f"the journal leaves {truth.id} {ends.get(truth.id, 'unsettled')}, but it was {state}"


def crash_safe(history: History) -> Finding:
    crash, profile = history.crash, history.profile
    if crash is None:
        return Finding.skipped("the scenario does not kill the engine")
    if not (profile.journal or profile.status or not history.interrupted):
        return Finding.skipped("the profile has neither [journal] nor [status]")
    killed = at(history.acts[0].at, "the engine was killed")
    if profile.journal:
        lines = [line for line in crash.snapshot.lines if line.finished]
        # A line printed between our last look and the kill may have been on its way to the journal.
        seen = history.seen_before_acts or history.acts[0].at
        if bare := [line for line in uncovered(profile.journal, lines, texts_of(crash.snapshot)) if line.at < seen]:
            return Finding.failed("printed lines were lost with the engine", [*map(on_screen, bare[:5]), killed])
    if profile.status and crash.status and not re.search(profile.status.failed, crash.status.text or "", re.MULTILINE):
        said = f"its status: {shorten((crash.status.text or crash.status.problem or '').strip(), 400)}"
        advice = "Tell a live run by a lock that dies with its process, and pass over a torn last line."
        return Finding.failed("the killed run does not read as failed", [killed, said], advice)
    if not history.interrupted and (problem := _bad_restart(history)):
        return Finding.failed(problem, [killed, at(history.acts[-1].at, "it was started again")])
    return Finding.passed("nothing was lost with the engine" + ("" if history.interrupted else ", and it went on"))


def _bad_restart(history: History) -> str | None:
    journal, restarted = history.profile.journal, history.acts[-1].at
    assert history.crash
    if journal and journal.format == "jsonl":
        lines = [line for text in texts_of(history.last_snapshot) for line in text.split("\n") if line.strip()]
        if any(parse(line) is None and line.rstrip().endswith("}") and line.count('{"') > 1 for line in lines):
            return "the first record after the restart was glued to the torn line"
        before = records_of(texts_of(history.crash.snapshot))
        if (
            records_of(texts_of(history.last_snapshot))[: len(before)] != before
            and len(history.crash.snapshot.journals) == 1
        ):
            return "records from before the crash are gone"
        done = {str(at_path(record, journal.task_id)) for record in before if picks(journal.done, record)}
        if again := [call.task_id for call in history.calls if call.started > restarted and call.task_id in done]:
            return f"{again[0]} was finished before the crash, and was done again"
    for truth in task_truths(history).values():
        last = truth.calls[-1] if truth.calls else None
        if last and last.outcome == "stopped" and last.started < restarted and not (last.hung or truth.task.may_block):
            return "the restart did not take up the task that the crash cut short"
    return None
