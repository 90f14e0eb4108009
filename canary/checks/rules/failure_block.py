"""`failure-block`: the three-line block is there live and once, and each of its lines is true."""

import re

from canary.checks.choices import no_hold, stopped_on_purpose
from canary.checks.evidence import Evidence, at, hold_ended, on_screen, screen_after, screen_end
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.history import Duty, Fetched, Moment, Snapshot, TaskTruth
from canary.history.screen import Block, Flat, find_blocks
from canary.history.timeline import Highlights
from canary.text.plain import plain, shorten

_AT_BLOCK_TIME = "Print the block when the task is blocked, and flush; a recap may repeat it."
MISSING = Rule(
    "block-missing",
    Severity.MEDIUM,
    "A blocked task never got its failure block.",
    _AT_BLOCK_TIME,
    rests_on=Premise.REACHES_ITS_END | Premise.HANDLES_FAILURE | Premise.SHOWS_CAUSE | Premise.KEEPS_TEXT_APART,
)
LATE = Rule(
    "block-late",
    Severity.MEDIUM,
    "A task's failure block came only after the hold.",
    _AT_BLOCK_TIME,
    rests_on=Premise.REACHES_ITS_END | Premise.HANDLES_FAILURE | Premise.SHOWS_AT_ONCE,
)
REPEATED = Rule(
    "block-repeated",
    Severity.ADVICE,
    "A task got more than one failure block while the run went on.",
    "Print one, at block time.",
    rests_on=Premise.KEEPS_TEXT_APART,
)
WRONG_CLASS = Rule(
    "block-wrong-class",
    Severity.HIGH,
    "A failure block names another kind of failure than the one that happened.",
    "Take the class from the last attempt's own result and exit.",
    spoils=Premise.KNOWS_OUTCOME,
    rests_on=Premise.KEEPS_TEXT_APART,
)
NO_CAUSE = Rule(
    "block-lacks-cause",
    Severity.MEDIUM,
    "A failure block does not give the cause.",
    "Put the agent's error text into the block.",
    rests_on=Premise.SHOWS_CAUSE,
)
WRONG_LOG = Rule(
    "block-wrong-log",
    Severity.MEDIUM,
    "A failure block names no log, or one that is missing or does not hold the failure.",
    "Name the log of the attempt that failed, once it is written.",
    rests_on=Premise.KEEPS_TRANSCRIPT,
)
WRONG_TAIL = Rule(
    "block-wrong-tail",
    Severity.MEDIUM,
    "The tail in a failure block is not the end of its log, or is cut and does not say so.",
    "Quote the log's last line, and mark a cut with an ellipsis.",
    rests_on=Premise.MASKS_ALIKE | Premise.KEEPS_TRANSCRIPT,
)

_ELLIPSIS = re.compile(r"^\s*(…|\.\.\.)")
_SAYS_CUT = re.compile(r"…|\.\.\.|trunc|\bcut\b", re.IGNORECASE)
# Only the end of a log is compared with a tail. Escapes and padding may make it this much longer than what is shown.
_LOG_CHARS_PER_SHOWN_CHAR, _LOG_SPARE_CHARS = 100, 4096


@check(
    "A blocked task gets one block, at once: class and cause, a log that exists, its true tail.",
    when_silent="no task was blocked",
    live=True,
)
def failure_block(run: Run) -> Judgements:
    if run.profile.terminal.block is None:
        yield skipped("the profile has no terminal.block", needs="terminal.block")
        return
    screens = _Screens(run, run.profile.terminal.block)
    for truth in run.blocked:
        yield _is_explained(run, truth, screens)


class _Screens:
    """The blocks of each snapshot, by task, found once."""

    def __init__(self, run: Run, pattern: str) -> None:
        history = run.history
        self._restarts = [restart.at for restart in history.did("restart")]
        self._pattern = pattern
        # What is printed once every agent has ended is the recap, which may repeat a block.
        ends = (call.ended or call.started for call in history.calls)
        signal = run.excuse(Duty.SEE_THROUGH)
        self.recap_from = signal.at if signal else max(ends, default=Moment(0, 0))
        self._by_snapshot: dict[Moment, dict[str | None, list[Block]]] = {}

    def blocks(self, snapshot: Snapshot | None, task_id: str) -> list[Block]:
        if snapshot is None:
            return []
        if snapshot.at not in self._by_snapshot:
            by_task = self._by_snapshot[snapshot.at] = {}
            for block in find_blocks(self._pattern, snapshot.lines):
                by_task.setdefault(block.fields["taskId"], []).append(block)
        blocks = self._by_snapshot[snapshot.at].get(task_id, [])
        # A harness that was started again may say it again, and its word replaces the earlier one's.
        restarts = [moment for moment in self._restarts if blocks and moment < blocks[-1].at]
        return [block for block in blocks if block.at > restarts[-1]] if restarts else blocks


def _is_explained(run: Run, truth: TaskTruth, screens: _Screens) -> Judgement:
    snapshots = run.snapshots_after(truth.settled)
    if run.seen.ending == "waiting" and not screens.blocks(run.end, truth.id):
        return skipped(f"it was waiting, and may yet have mended {truth.id}")
    if not snapshots:
        return _judged_at_the_end(run, truth, screens)
    live = next((snapshot for snapshot in snapshots if screens.blocks(snapshot, truth.id)), None)
    if live is None:
        return _late_or_missing(run, truth, snapshots[-1], screens)
    blocks = screens.blocks(live, truth.id)
    during_run = max(blocks, _before_the_recap(run, truth, screens), key=len)
    explained = passed(f"{truth.id} was explained live", [*map(on_screen, blocks[0].lines), hold_ended(live)])
    return _repeated(truth, during_run) or _untrue(truth, blocks[0], live) or explained


def _judged_at_the_end(run: Run, truth: TaskTruth, screens: _Screens) -> Judgement:
    """With no hold after the failure, a block can still be missing or untrue. It cannot be proved live."""
    not_proved = no_hold(run, f"after {truth.id} last failed")
    if not run.exited:
        return not_proved
    if blocks := screens.blocks(run.end, truth.id):
        repeated = _repeated(truth, _before_the_recap(run, truth, screens))
        return repeated or _untrue(truth, blocks[0], run.end) or not_proved
    # A run that stopped early need not have got as far as this task's block.
    if run.history.interruption or (
        stopped_on_purpose(run) and (run.profile.stops_at_first_failure or not truth.calls)
    ):
        return not_proved
    return _missing(truth, screen_end(run.end))


def _late_or_missing(run: Run, truth: TaskTruth, held: Snapshot, screens: _Screens) -> Judgement:
    assert truth.settled
    evidence = [
        at(truth.settled, f"{truth.id} was blocked"),
        *screen_after(run.history, held, truth.settled),
        hold_ended(held),
    ]
    if blocks := screens.blocks(run.seen.last_snapshot, truth.id):
        message, lines = f"{truth.id} was explained only after the hold ended", blocks[0].lines
        evidence += map(on_screen, lines)
        return LATE.broken(message, evidence, _failure_behind(truth), line=lines[0], highlights=Highlights(late=lines))
    return _missing(truth, evidence)


def _missing(truth: TaskTruth, evidence: list[Evidence]) -> Judgement:
    rule = MISSING
    if truth.calls and truth.calls[-1].outcome == "success":
        fix = 'Its agent succeeded. If nothing should block it, remove `expect = "blocked"` from the scenario.'
        rule = MISSING.with_fix(fix)
    return rule.broken(f"{truth.id} never got a failure block", evidence, _failure_behind(truth))


def _failure_behind(truth: TaskTruth) -> list[str]:
    """A task that never ran is blocked for what some other did."""
    return [truth.id] if truth.calls else []


def _before_the_recap(run: Run, truth: TaskTruth, screens: _Screens) -> list[Block]:
    return [block for block in screens.blocks(run.seen.last_snapshot, truth.id) if block.at < screens.recap_from]


def _repeated(truth: TaskTruth, blocks: list[Block]) -> Judgement | None:
    if len(blocks) <= 1:
        return None
    return REPEATED.broken(f"{truth.id} got {len(blocks)} failure blocks", [on_screen(one.lines[0]) for one in blocks])


def _untrue(truth: TaskTruth, block: Block, snapshot: Snapshot) -> Judgement | None:
    """The first thing that is wrong with the block, from its top to its bottom."""
    fields, expected_class = block.fields, truth.task.failure_class
    # The profile's pattern need not have the groups for class and cause.
    if expected_class and fields.get("failureClass", expected_class) != expected_class:
        return _fault(WRONG_CLASS, truth, block, f"has class {fields['failureClass']}, not {expected_class}")
    if "cause" in fields and not (fields["cause"] or "").strip():
        return _fault(NO_CAUSE, truth, block, "gives no cause")
    # A task that never ran has no log to name.
    path = fields.get("logPath")
    if not path:
        return _fault(WRONG_LOG, truth, block, "names no log") if truth.calls else None
    log = snapshot.logs.get(path)
    if log is None or log.text is None:
        return _fault(WRONG_LOG, truth, block, "names a log that does not exist")
    return _wrong_tail(truth, block, log.text) or _cause_left_out(truth, block, log, snapshot)


def _wrong_tail(truth: TaskTruth, block: Block, log: str) -> Judgement | None:
    tail = block.fields.get("logTail") or ""
    shown = plain(_ELLIPSIS.sub("", tail))
    last_line = next((line for line in reversed(log.split("\n")) if plain(line)), "")
    ends = Evidence(f"         the log ends: {shorten(last_line)}")
    # Only an empty log may have an empty tail.
    if not shown:
        return _fault(WRONG_TAIL, truth, block, "has no tail", ends) if last_line else None
    compared_chars = len(last_line) + _LOG_CHARS_PER_SHOWN_CHAR * len(tail) + _LOG_SPARE_CHARS
    if not plain(log[-compared_chars:]).endswith(shown):
        return _fault(WRONG_TAIL, truth, block, "has a tail that is not the end of its log", ends)
    # Of a line that a spinner rewrote, only what follows the last return is there to show.
    is_cut = len(plain(tail)) < len(plain(last_line.rstrip().rpartition("\r")[2]))
    if is_cut and not _SAYS_CUT.search(block.lines[-1].text):
        return _fault(WRONG_TAIL, truth, block, "has a tail that is cut and does not say so", ends)
    return None


def _cause_left_out(truth: TaskTruth, block: Block, log: Fetched, snapshot: Snapshot) -> Judgement | None:
    # The block may be about any attempt, so the cause is demanded only if every one of them had it.
    every_attempt_had_it = truth.cause_in_work or all(call.written.cause_at for call in truth.calls)
    if not truth.calls or not every_attempt_had_it:
        return None
    cause, started = truth.task.cause, truth.calls[0].started
    if not log.cut and cause not in plain(log.text or ""):
        return _fault(WRONG_LOG, truth, block, "names a log that does not hold the cause")
    # A cause that is nowhere on screen is for `failure-shown` to report.
    if snapshot.flat.find(cause, started) and not Flat(block.lines).find(cause, started):
        return _fault(NO_CAUSE, truth, block, f"leaves out the cause, {cause}")
    return None


def _fault(rule: Rule, truth: TaskTruth, block: Block, problem: str, *more: Evidence) -> Judgement:
    evidence = [*map(on_screen, block.lines), *more]
    return rule.broken(f"the block of {truth.id} {problem}", evidence, _failure_behind(truth), line=block.lines[0])
