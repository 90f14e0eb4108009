"""`journal-superset`: every printed line has its record, already while the run is going."""

from canary.checks.choices import no_hold
from canary.checks.evidence import Evidence, fetched_at, on_screen
from canary.checks.rule import NO_EVIDENCE, Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.history import History, Hold, Line, Snapshot
from canary.history.records import line_counts_of, texts_of
from canary.history.timeline import Highlights
from canary.reading.coverage import uncovered
from canary.spec.profile import JournalKeys

_RECORD_FIRST = "Append each record to the journal, flushed, before its line is printed."
LINE_NOT_RECORDED = Rule(
    "line-not-in-journal",
    Severity.MEDIUM,
    "The journal lacks something that was printed.",
    f"{_RECORD_FIRST} That goes for an uncaught error too, as at Ctrl-C.",
    spoils=Premise.RECORDS_EACH_LINE,
    rests_on=Premise.REACHES_ITS_END | Premise.JOURNAL_PARSES | Premise.MASKS_ALIKE | Premise.KEEPS_TEXT_APART,
)
FAILURE_WIPED = Rule(
    "failed-runs-journal-wiped",
    Severity.MEDIUM,
    "The next run wiped the journal of a run that had failed, although it keeps that of one that was killed.",
    "Mark a run as finished only if it succeeded, and start the journal anew only after such a run.",
)

_LINES_CITED, _FILES_CITED = 8, 5


@check("Every printed line has its record, already during the run.", live=True, is_about_the_call=False)
def journal_superset(run: Run) -> Judgements:
    journal = run.profile.journal
    if journal is None:
        yield skipped("the profile has no [journal]", needs="journal.path")
        return
    if run.profile.server and (run.profile.server.views or run.profile.server.log or run.profile.server.submit):
        yield skipped("a server's log and replies stand in for its screen, so they are not what it printed")
        return
    yield from _failure_outlives_the_next_run(run, journal)
    at_end_only = run.profile.policy.logs_at_end
    if at_end_only and not run.exited:
        yield skipped("the profile states policy.logs_at_end, and the run did not reach its end")
        return
    held = [] if at_end_only else run.held
    problems = [_lacks_lines_during(run, journal, hold, snapshot) for hold, snapshot in held]
    # What a killed harness left is for `crash-safe`.
    if run.seen.last_snapshot and not run.was_killed:
        problems.append(_lacks_lines_at_the_end(run, journal))
    if any(problems):
        yield from filter(None, problems)
    elif not run.held and not at_end_only:
        yield no_hold(run, "in this run, so the journal was seen only at the end, when it was whole")
    else:
        yield _covered(run.history.snapshots[-1])


def _failure_outlives_the_next_run(run: Run, journal: JournalKeys) -> Judgements:
    """To start the journal anew in every run is a choice."""
    controls, place = run.history.controls, run.left.earlier_record
    if place == "nowhere" and any(_adds_to_the_earlier_journal(killed, run.history) for killed in controls):
        evidence = [
            Evidence(f"after a run that failed, {journal.path} had what its agent had said"),
            Evidence("after the next run, no file had that"),
            Evidence("where the first run was killed instead, the next one added to its journal"),
        ]
        yield FAILURE_WIPED.broken(f"the next run wiped from {journal.path} why the one before had failed", evidence)
    elif controls and place in ("journal", "elsewhere"):
        yield passed("what the journal had of a run that failed outlived the next run")


def _adds_to_the_earlier_journal(killed: History, wiped: History) -> bool:
    if killed.left.earlier_record:
        return killed.left.earlier_record == "journal"
    # It had only the harness's own lines, and a new journal may begin with the same ones.
    kept, in_a_new_one = killed.left.earlier_lines_kept, line_counts_of(wiped.snapshots[-1])
    return bool(kept) and all(count > in_a_new_one[line] for line, count in kept)


def _lacks_lines_during(run: Run, journal: JournalKeys, hold: Hold, snapshot: Snapshot) -> Judgement | None:
    """A line that is still being printed, or that is too fresh, is not yet demanded."""
    finished = [line for line in snapshot.lines if line.finished]
    bare = [line for line in uncovered(journal, finished, texts_of(snapshot)) if run.is_due(hold, line.at)]
    return _lacks(snapshot, bare, "during the hold", Highlights(unrecorded_during_hold=bare))


def _lacks_lines_at_the_end(run: Run, journal: JournalKeys) -> Judgement | None:
    lines = run.end.lines
    # Where we stopped the harness, it may have been in the middle of its last lines.
    if not run.exited:
        lines = [
            line for line in lines if line.finished and line.at.at_ms <= run.end.at.at_ms - run.history.in_flight_ms
        ]
    bare = _without_summary(run, lines, uncovered(journal, lines, texts_of(run.end)))
    return _lacks(run.end, bare, "at the end", Highlights(unrecorded_at_end=bare))


def _without_summary(run: Run, lines: list[Line], bare: list[Line]) -> list[Line]:
    """After the last call, a line that only repeats a recorded one needs no second record."""
    if not bare:
        return bare
    last_call = max(call.started for call in run.history.calls)
    unrecorded = set(bare)
    recorded = {line.text.strip() for line in lines if line not in unrecorded}
    return [line for line in bare if line.at < last_call or line.text.strip() not in recorded]


def _lacks(snapshot: Snapshot, bare: list[Line], when: str, highlights: Highlights) -> Judgement | None:
    files = [fetched_at(snapshot, fetched) for fetched in snapshot.journals[:_FILES_CITED]]
    # A journal may be made on first use, so none is needed until there is something to record.
    if not bare:
        return None
    if not texts_of(snapshot):
        return LINE_NOT_RECORDED.broken(f"there was no journal {when}", files, highlights=highlights)
    # The records may be in the part that we did not read.
    if any(fetched.cut for fetched in snapshot.journals):
        return NO_EVIDENCE.broken("the journal is too long to search", files)
    count = "a printed line" if len(bare) == 1 else f"{len(bare)} printed lines"
    evidence = [*map(on_screen, bare[:_LINES_CITED]), *files]
    return LINE_NOT_RECORDED.broken(f"{count} had no record {when}", evidence, line=bare[0], highlights=highlights)


def _covered(snapshot: Snapshot) -> Judgement:
    if not texts_of(snapshot):
        return skipped("it printed nothing that needs a record, and made no journal")
    printed = sum(1 for line in snapshot.lines if line.text)
    kept = sum(text.count("\n") for text in texts_of(snapshot))
    files = [fetched_at(snapshot, fetched) for fetched in snapshot.journals[:_FILES_CITED]]
    return passed(f"all {printed} printed lines are covered by the journal's {kept} records", files)
