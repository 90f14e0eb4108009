"""`journal-sound`: a journal of JSON lines is whole, agrees with itself, and tells the truth."""

from collections import Counter

from canary.checks.choices import left_before_its_review, stopped_on_purpose
from canary.checks.evidence import Evidence
from canary.checks.rule import Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.history import Duty
from canary.history.records import Record, at_path, lines_of, picks, records_of, texts_of
from canary.spec.profile import JournalKeys
from canary.text.plain import shorten

UNREADABLE = Rule(
    "journal-unreadable",
    Severity.MEDIUM,
    "The journal is missing, or one of its lines is not a JSON record.",
    "Write each record as one line of JSON, in one write.",
    spoils=Premise.JOURNAL_PARSES,
    rests_on=Premise.REACHES_ITS_END | Premise.JOURNAL_PARSES,
)
GAP = Rule(
    "journal-gap",
    Severity.MEDIUM,
    "The journal's sequence numbers skip or repeat, so a reader cannot tell that it is whole.",
    "Number a record when it is appended, and not before.",
)
WRONG_IDS = Rule(
    "journal-wrong-ids",
    Severity.MEDIUM,
    "The ids of run, task and attempt in the journal do not fit together.",
    "Give each attempt an id of its own, and put it in each record about that attempt.",
)
UNTRUE = Rule(
    "journal-untrue",
    Severity.HIGH,
    "The journal's count of a task's attempts, or its word on how the task ended, is not what happened.",
    "Record every attempt before it starts, and every end from the attempt's own outcome.",
    rests_on=Premise.REACHES_ITS_END | Premise.KNOWS_OUTCOME | Premise.KEEPS_ORDER,
)


@check("The journal parses, has no gap, its ids correlate, and it tells the truth.", is_about_the_call=False)
def journal_sound(run: Run) -> Judgements:
    journal = run.profile.journal
    if journal is None or journal.format != "jsonl":
        yield skipped("the profile has no JSONL journal", needs='journal.format = "jsonl"')
        return
    if run.given.ran_before:
        yield skipped("the journal may hold the records of an earlier run")
        return
    texts = texts_of(run.end)
    # A journal may be made on first use. If the profile names no kind of record, none need ever be due.
    if not texts and not (journal.started or journal.done):
        yield skipped("there was no journal at the end, which `journal-superset` judges")
        return
    # Of a journal that cannot be read, nothing else is asked.
    if unreadable := list(_every_line_is_a_record(run, texts)):
        yield from unreadable
        return
    for text in texts:
        records = records_of([text])
        yield from _seq_has_no_gap(journal, records)
        yield from _run_id_is_everywhere(journal, records)
        yield from _tasks_exist(run, records)
        yield from _attempt_ids_correlate(journal, records)
    records = records_of(texts)
    if run.task_field:
        yield from _attempts_are_counted(run, journal, records)
        yield from _ends_are_true(run, journal, records)
    yield passed(f"its {len(records)} records parse, and agree with each other and with the stubs")


def _every_line_is_a_record(run: Run, texts: list[str]) -> Judgements:
    if not texts:
        yield UNREADABLE.broken("there was no journal at the end")
    for text in texts:
        lines = list(zip(text.split("\n"), lines_of(text), strict=True))
        # A harness that did not end by itself may have been in the middle of its last line.
        if run.was_killed or not run.exited:
            lines.pop()
        previous = ""
        for number, (line, record) in enumerate(lines, 1):
            if line.strip() and not isinstance(record, dict) and not _is_the_line_that_we_tore(run, line, previous):
                yield UNREADABLE.broken(f"line {number} of the journal is not a record", [Evidence(shorten(line))])
            previous = line


def _is_the_line_that_we_tore(run: Run, line: str, previous: str) -> bool:
    """`tear-journal` appends half a copy of the last record. A restart may end that line, and need not remove it."""
    return bool(run.history.did("tear-journal")) and line == previous[: len(previous) // 2]


def _seq_has_no_gap(journal: JournalKeys, records: list[Record]) -> Judgements:
    """It counts up by one, from 0 or from 1. After the first gap, every number is off."""
    if not (journal.seq and records):
        return
    start = 0 if at_path(records[0], journal.seq) == 0 else 1
    for index, record in enumerate(records):
        if at_path(record, journal.seq) != start + index:
            yield GAP.broken(f"seq has a gap: record {index + 1} has {at_path(record, journal.seq)}")
            return


def _run_id_is_everywhere(journal: JournalKeys, records: list[Record]) -> Judgements:
    if not (journal.run_id and records):
        return
    run_id = at_path(records[0], journal.run_id)
    for number, record in enumerate(records, 1):
        if not run_id or at_path(record, journal.run_id) != run_id:
            yield WRONG_IDS.broken(f"record {number} lacks the run's id")


def _tasks_exist(run: Run, records: list[Record]) -> Judgements:
    for number, record in enumerate(records, 1):
        task_id = at_path(record, run.task_field)
        if task_id is not None and str(task_id) not in run.truths:
            yield WRONG_IDS.broken(f"record {number} is about {task_id}, which is no task")


def _attempt_ids_correlate(journal: JournalKeys, records: list[Record]) -> Judgements:
    """An attempt starts under a new id, and each later record with that id is about the same task."""
    if not (journal.attempt_id and journal.started):
        return
    task_of_attempt: dict[str, object] = {}
    for number, record in enumerate(records, 1):
        task_id, attempt_id = at_path(record, journal.task_id), at_path(record, journal.attempt_id)
        if picks(journal.started, record):
            if attempt_id is None or str(attempt_id) in task_of_attempt:
                yield WRONG_IDS.broken(f"record {number} starts an attempt without an id of its own")
            task_of_attempt.setdefault(str(attempt_id), task_id)
        elif attempt_id is not None and task_of_attempt.get(str(attempt_id), "nobody") != task_id:
            yield WRONG_IDS.broken(f"record {number} names an attempt that task {task_id} never started")


def _attempts_are_counted(run: Run, journal: JournalKeys, records: list[Record]) -> Judgements:
    if not journal.started:
        return
    started = Counter(str(at_path(record, journal.task_id)) for record in records if picks(journal.started, record))
    # A stop, ours or a time limit's, may come between an attempt's record and its agent's start.
    may_have_more = not run.exited or run.excuse(Duty.SEE_THROUGH) or run.given.time_limit_s
    for truth in run.truths.values():
        recorded, made = started[truth.id], len(truth.calls)
        if recorded < made or (recorded > made and not may_have_more):
            yield UNTRUE.broken(f"the journal has {recorded} attempts of {truth.id}, but its agent ran {made} times")


def _ends_are_true(run: Run, journal: JournalKeys, records: list[Record]) -> Judgements:
    if run.excuse(Duty.SEE_THROUGH):
        return  # Our own signal may have changed how a task ended.
    ends = {}
    for record in records:
        if picks(journal.done, record):
            ends[str(at_path(record, journal.task_id))] = "done"
        elif picks(journal.blocked, record):
            ends[str(at_path(record, journal.task_id))] = "blocked"
    declared = {"done": journal.done, "blocked": journal.blocked}
    for truth in run.truths.values():
        if truth.state == "starved" and stopped_on_purpose(run):
            continue  # It need not name the tasks that it never started.
        if truth.state == "done" and truth.id not in ends and left_before_its_review(run, truth):
            continue
        true_end = "blocked" if truth.blocked else truth.state
        # Only an end that the profile can recognise is demanded, and only of a run that went to its own end.
        if not declared.get(true_end) or (truth.id not in ends and not run.exited):
            continue
        if ends.get(truth.id) != true_end:
            yield UNTRUE.broken(
                f"the journal leaves {truth.id} {ends.get(truth.id, 'unsettled')}, but it was {true_end}",
                about=[truth.id] if truth.calls else [],
            )
