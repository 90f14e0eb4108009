"""`failure-block`: the three-line block is there live and once, and each of its lines is true."""

import re

from canary.checks.common import at, combine, hold_ended, no_hold, on_screen, screen_end, snapshots_after
from canary.model.blocks import Block, find_blocks
from canary.model.finding import Finding
from canary.model.history import Flat, History, Moment, Snapshot
from canary.model.plain import plain, shorten
from canary.model.truth import TaskTruth, task_truths

_ELLIPSIS = re.compile(r"^\s*(…|\.\.\.)")
_SAYS_CUT = re.compile(r"…|\.\.\.|trunc|\bcut\b", re.IGNORECASE)


def failure_block(history: History) -> Finding:
    pattern = history.profile.terminal.block
    if pattern is None:
        return Finding.skipped("the profile has no terminal.block")
    screens = _Screens(history, pattern)
    findings = [_explained(history, truth, screens) for truth in task_truths(history).values() if truth.blocked]
    return combine(findings, "no task was blocked")


class _Screens:
    """The blocks of each look, by task, found once."""

    def __init__(self, history: History, pattern: str) -> None:
        self._restarts = [acted.at for acted in history.acts if acted.act == "restart"]
        self._pattern = pattern
        # What is printed once every agent has ended is the recap, which may repeat a block.
        ends = (call.ended or call.started for call in history.calls)
        self.recap_from = history.acts[0].at if history.acts else max(ends, default=Moment(0, 0))
        self._found: dict[int, dict[str | None, list[Block]]] = {}

    def blocks(self, snapshot: Snapshot | None, task_id: str) -> list[Block]:
        if snapshot is None:
            return []
        if snapshot.at.seq not in self._found:
            by_task = self._found[snapshot.at.seq] = {}
            for block in find_blocks(self._pattern, snapshot.lines):
                by_task.setdefault(block.fields["taskId"], []).append(block)
        blocks = self._found[snapshot.at.seq].get(task_id, [])
        # An engine that was started again may say it again, and its word replaces the earlier one's.
        restarts = [at for at in self._restarts if blocks and at < blocks[-1].at]
        return [block for block in blocks if block.at > restarts[-1]] if restarts else blocks


def _explained(history: History, truth: TaskTruth, screens: _Screens) -> Finding:
    assert truth.settled
    snapshots = snapshots_after(history, truth.settled)
    live = next((snapshot for snapshot in snapshots if screens.blocks(snapshot, truth.id)), None)
    final = screens.blocks(history.last_snapshot, truth.id)
    advice = "Print the block when the task is blocked, and flush; a recap may repeat it."
    if truth.calls and truth.calls[-1].outcome == "success" and not final:
        advice = 'Its agent succeeded. If nothing should block it, remove `expect = "blocked"` from the scenario.'
    if snapshots and not live:
        evidence = [
            at(truth.settled, f"{truth.id} could no longer succeed"),
            *screen_end(snapshots[-1]),
            hold_ended(snapshots[-1]),
        ]
        if final:
            evidence += map(on_screen, final[0].lines)
            return Finding.failed(f"{truth.id} was explained only after the hold ended", evidence, advice)
        return Finding.failed(f"{truth.id} never got a failure block", evidence, advice)

    snapshot = live or history.last_snapshot
    if snapshot is None or (history.ending != "exited" and not live):
        return no_hold(history, f"after {truth.id} last failed")
    if not (blocks := screens.blocks(snapshot, truth.id)):
        if history.profile.fail_fast or history.interrupted:
            return no_hold(history, f"after {truth.id} last failed")
        return Finding.failed(f"{truth.id} never got a failure block", screen_end(snapshot), advice)
    during_run = max(blocks if live else [], [block for block in final if block.at < screens.recap_from], key=len)
    if len(during_run) > 1:
        evidence = [on_screen(block.lines[0]) for block in during_run]
        return Finding.failed(f"{truth.id} got {len(during_run)} failure blocks", evidence, "Print one, at block time.")
    evidence = [on_screen(line) for line in blocks[0].lines]
    if untruth := _untruth(truth, blocks[0], snapshot):
        return Finding.failed(f"the block of {truth.id} {untruth[0]}", evidence + untruth[1:])
    if not live:
        return no_hold(history, f"after {truth.id} last failed")
    return Finding.passed(f"{truth.id} was explained live", [*evidence, hold_ended(live)])


def _untruth(truth: TaskTruth, block: Block, snapshot: Snapshot) -> list[str]:
    """What is wrong with the block, followed by evidence; or nothing."""
    fields, task = block.fields, truth.task
    if task.failure_class and fields.get("failureClass", task.failure_class) != task.failure_class:
        return [f"has class {fields['failureClass']}, not {task.failure_class}"]
    if "cause" in fields and not (fields["cause"] or "").strip():
        return ["gives no cause"]
    path, tail = fields.get("logPath"), fields.get("logTail")
    if not path:
        return ["names no log"] if truth.calls else []
    log = snapshot.logs.get(path)
    if log is None or log.text is None:
        return ["names a log that does not exist"]
    last_line = next((line for line in reversed(log.text.split("\n")) if plain(line)), "")
    ends = f"         the log ends: {shorten(last_line)}"
    if not (shown := plain(_ELLIPSIS.sub("", tail or ""))):
        return ["has no tail", ends] if last_line else []
    if not plain(log.text[-len(last_line) - 100 * len(tail or "") - 4096 :]).endswith(shown):
        return ["has a tail that is not the end of its log", ends]
    is_cut = len(plain(tail or "")) < len(plain(last_line.rstrip().rpartition("\r")[2]))
    if is_cut and not _SAYS_CUT.search(block.lines[-1].text):
        return ["has a tail that is cut and does not say so", ends]
    if truth.calls and (truth.cause_in_work or all(call.cause_written for call in truth.calls)):
        if not log.cut and task.cause not in plain(log.text):
            return ["names a log that does not hold the cause"]
        started = truth.calls[0].started
        if snapshot.flat.find(task.cause, started) and not Flat(block.lines).find(task.cause, started):
            return [f"leaves out the cause, {task.cause}"]
    return []
