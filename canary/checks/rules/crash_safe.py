"""`crash-safe`: a harness that we kill loses nothing, reads as failed, and can go on."""

from canary.checks.evidence import Evidence, at, on_screen
from canary.checks.rule import Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.history import SIGNALS, Moment
from canary.history.records import at_path, parse, picks, records_of, texts_of
from canary.history.snapshot import Crash
from canary.reading.coverage import uncovered
from canary.spec.scenario import LIMITS_THAT_RESET
from canary.text import user_regex
from canary.text.plain import shorten

LINES_LOST = Rule(
    "lines-lost-in-crash",
    Severity.MEDIUM,
    "The harness was killed, and its journal lacks what it had printed.",
    "Append each record to the journal, flushed, before its line is printed.",
    rests_on=Premise.RECORDS_EACH_LINE,
)
READS_AS_ALIVE = Rule(
    "dead-run-not-failed",
    Severity.HIGH,
    "The harness was killed, and its status command does not say that the run failed.",
    "Tell a live run by a lock that dies with its process, and pass over a torn last line.",
)
JOURNAL_DAMAGED = Rule(
    "restart-damages-journal",
    Severity.MEDIUM,
    "A restart lost records from before the crash, or wrote one onto the line that the crash cut short.",
    "Open the journal to append, and first end or drop a torn last line.",
    spoils=Premise.JOURNAL_PARSES,
)
WRONG_TASKS = Rule(
    "restart-takes-wrong-tasks",
    Severity.HIGH,
    "A restart did a task again that its journal has as done, or left out the one that the crash cut short.",
    "On a restart, skip what is recorded as done, and take up all that is not.",
    spoils=Premise.KEEPS_ORDER,
)

_LINES_CITED, _STATUS_CHARS_CITED = 5, 400


@check("A killed harness loses nothing that it printed, reads as failed, and can go on.", is_about_the_call=False)
def crash_safe(run: Run) -> Judgements:
    crash = run.seen.crash
    if crash is None:
        yield skipped("the scenario does not kill the harness")
        return
    if run.was_killed and not (run.profile.journal or run.profile.status):
        yield skipped("the profile has neither [journal] nor [status]", needs="journal.path")
        return
    yield from _printed_lines_are_kept(run, crash)
    yield from _reads_as_failed(run, crash)
    if run.was_killed:
        yield passed(
            "nothing that it had printed was lost" if run.profile.journal else "its status says that it failed"
        )
        return
    yield from _journal_survives_the_restart(run, crash)
    yield from _done_tasks_stay_done(run, crash)
    if any(call.played.failure in LIMITS_THAT_RESET for call in run.history.calls) and run.seen.exit_code:
        yield skipped("at a usage limit, the restart may rightly have started no further agent")
        return
    yield from _cut_task_is_taken_up(run)
    if run.profile.journal:
        yield passed("nothing that it had printed was lost, and the restart took up the task that was cut off")
    else:
        yield passed("the restart took up the task that was cut off")


def _printed_lines_are_kept(run: Run, crash: Crash) -> Judgements:
    if not run.profile.journal:
        return
    lines = [line for line in crash.snapshot.lines if line.finished]
    # A line printed between our last snapshot and the kill may have been on its way to the journal.
    seen = run.history.last_look_before_signal or _killed_at(run)
    lost = [line for line in uncovered(run.profile.journal, lines, texts_of(crash.snapshot)) if line.at < seen]
    if lost:
        evidence = [*map(on_screen, lost[:_LINES_CITED]), _killed(run)]
        yield LINES_LOST.broken("printed lines were lost with the harness", evidence)


def _reads_as_failed(run: Run, crash: Crash) -> Judgements:
    if not (run.profile.status and crash.status):
        return
    if not user_regex.search(run.profile.status.failed, crash.status.text or "", multiline=True):
        said = shorten((crash.status.text or crash.status.problem or "").strip(), _STATUS_CHARS_CITED)
        evidence = [_killed(run), Evidence(f"its status: {said}")]
        yield READS_AS_ALIVE.broken("the killed run does not read as failed", evidence)


def _journal_survives_the_restart(run: Run, crash: Crash) -> Judgements:
    if not run.profile.journal or run.profile.journal.format != "jsonl":
        return
    texts = texts_of(run.end)
    if any(_is_two_records_glued(line) for text in texts for line in text.split("\n")):
        yield JOURNAL_DAMAGED.broken("the first record after the restart was glued to the torn line", _acts(run))
        return
    # A restart may begin a new file, so it is enough that some file still begins with the old records.
    before = records_of(texts_of(crash.snapshot))
    is_kept = not before or any(records_of([text])[: len(before)] == before for text in texts)
    if len(crash.snapshot.journals) == 1 and not is_kept:
        yield JOURNAL_DAMAGED.broken("records from before the crash are gone", _acts(run))


def _is_two_records_glued(line: str) -> bool:
    """A torn line that was only ended is harmless. One that ends like a record has another inside it."""
    return line.rstrip().endswith("}") and line.count('{"') > 1 and parse(line) is None


def _done_tasks_stay_done(run: Run, crash: Crash) -> Judgements:
    journal, restarted = run.profile.journal, _restarted_at(run)
    if not journal or journal.format != "jsonl":
        return
    before = records_of(texts_of(crash.snapshot))
    done = {str(at_path(record, journal.task_id)) for record in before if picks(journal.done, record)}
    for call in run.history.calls:
        if call.started > restarted and call.task_id in done:
            yield WRONG_TASKS.broken(f"{call.task_id} was finished before the crash, and was done again", _acts(run))


def _cut_task_is_taken_up(run: Run) -> Judgements:
    restarted = _restarted_at(run)
    for truth in run.truths.values():
        if not truth.calls or truth.task.may_block:
            continue
        last = truth.calls[-1]
        if last.outcome == "stopped" and last.started < restarted and not last.hung:
            yield WRONG_TASKS.broken("the restart did not take up the task that the crash cut short", _acts(run))


def _killed_at(run: Run) -> Moment:
    return run.history.did(*SIGNALS)[0].at


def _restarted_at(run: Run) -> Moment:
    return run.history.did("restart")[-1].at


def _killed(run: Run) -> Evidence:
    return at(_killed_at(run), "the harness was killed")


def _acts(run: Run) -> list[Evidence]:
    return [_killed(run), at(_restarted_at(run), "it was started again")]
