"""What must hold in every simulated run, beside the checks. Each reads `runplan`'s own records, and is pure too."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from canary.checks.journal import uncovered
from canary.model.records import texts_of
from canary.engine.core import codec
from canary.engine.core import events as ev
from canary.engine.core.errors import RunplanError
from canary.model.blocks import find_blocks
from canary.model.finding import Finding, Verdict
from canary.model.history import History
from canary.model.truth import task_truths

Problems = Iterator[str]


def _ends(records: list[ev.Event]) -> dict[str, str]:
    """Where the journal leaves each task. Read here, and not by the engine's fold, which may be what is wrong."""
    names = {ev.TaskDone: "done", ev.TaskQuarantined: "blocked", ev.TaskRequeued: "queued", ev.TaskStarted: "running"}
    return {r.task_id: names[type(r)] for r in records if isinstance(r, ev.TaskEvent) and type(r) in names}


def order_kept(history: History, records: list[ev.Event]) -> Problems:
    tasks, sim = {task.id: task for task in history.tasks}, history.sim
    done: set[str] = set()
    unsettled = {task.id: task.wave for task in history.tasks if task.wave is not None}
    granted: set[str] = set()
    for record in records:
        if isinstance(record, ev.TaskStarted) and (task := tasks.get(record.task_id)):
            yield from (f"{task.id} started before {dep} was done" for dep in task.deps if dep not in done)
            if task.wave is not None and min(unsettled.values(), default=task.wave) < task.wave:
                lower = (other for other, wave in unsettled.items() if wave < task.wave)
                yield from (f"{task.id} started before {other}, of a lower wave" for other in lower)
            if sim and task.id in sim.decisions and task.id not in granted:
                yield f"{task.id} started without the decision that it needs"
        elif isinstance(record, ev.TaskDone | ev.TaskQuarantined):
            unsettled.pop(record.task_id, None)
            done |= {record.task_id} if isinstance(record, ev.TaskDone) else set()
        elif isinstance(record, ev.TaskRequeued) and (task := tasks.get(record.task_id)) and task.wave is not None:
            unsettled[task.id] = task.wave
        elif isinstance(record, ev.ApprovalGranted):
            granted.add(record.task_id)


def runs_once(history: History, records: list[ev.Event]) -> Problems:
    for truth in task_truths(history).values():
        for earlier, later in itertools.pairwise(truth.calls):
            if earlier.ended is None or earlier.ended > later.started:
                yield f"{truth.id} had two agents at once"
    changes = [(c.started, 1) for c in history.calls] + [(c.ended, -1) for c in history.calls if c.ended]
    most = max(itertools.accumulate(change for _, change in sorted(changes)), default=0)
    if history.sim and most > history.sim.jobs:
        yield f"{most} agents ran at once, where jobs is {history.sim.jobs}"
    done: set[str] = set()
    rungs: set[tuple[str, int | None]] = set()
    for record in records:
        if isinstance(record, ev.TaskDone | ev.AttemptEvent) and record.task_id in done:
            yield f"{record.task_id} went on after it was done"
        if isinstance(record, ev.TaskDone):
            done.add(record.task_id)
        elif isinstance(record, ev.TaskRequeued) and record.afresh:
            rungs = {rung for rung in rungs if rung[0] != record.task_id}
        elif isinstance(record, ev.FixRung):
            if (record.task_id, record.rung) in rungs:
                yield f"{record.task_id} climbed rung {record.rung} twice"
            rungs.add((record.task_id, record.rung))


def run_settles(history: History, records: list[ev.Event]) -> Problems:
    if history.acts and history.acts[-1].act == "sigkill":
        return
    if not any(isinstance(record, ev.RunFinished) for record in records[-1:]):
        yield "the journal does not end with run.finished"
    ends = _ends(records)
    for truth in task_truths(history).values():
        end = ends.get(truth.id, "queued")
        if end == "running" or (end == "queued" and not history.interrupted):
            yield f"the run ended with {truth.id} still {end}"
        elif (truth.state == "done" and end != "done") or (truth.blocked and end == "done"):
            yield f"the run ended with {truth.id} {end}, but by its agents it was {truth.state}"
    closed = Counter(r.attempt_id for r in records if isinstance(r, ev.AttemptCompleted | ev.AttemptFailed))
    for record in records:
        if isinstance(record, ev.AttemptStarted) and closed[record.attempt_id] != 1:
            yield f"an attempt of {record.task_id} was ended {closed[record.attempt_id]} times"


def resume_keeps(history: History, records: list[ev.Event]) -> Problems:
    snapshot, profile = history.last_snapshot, history.profile
    restarts = [acted.at for acted in history.acts if acted.act == "restart"]
    if not (restarts and snapshot and profile.journal):
        return
    before = [line for line in snapshot.lines if line.at < restarts[-1]]
    yield from (f"no record is left of: {line.text}" for line in uncovered(profile.journal, before, texts_of(snapshot)))
    ends = _ends(records)
    for claim in find_blocks(profile.terminal.done or "", before):
        if ends.get(task_id := claim.fields["taskId"] or "") != "done":
            yield f"{task_id} was shown as done, and the resume lost that"
    if not (history.sim and any(stop.then == "retry" for stop in history.sim.stops)):
        for block in find_blocks(profile.terminal.block or "", before):
            task_id = block.fields["taskId"] or ""
            went_on = any(call.task_id == task_id and call.started > block.at for call in history.calls)
            if block.fields["failureClass"] != "interrupted" and (went_on or ends.get(task_id) != "blocked"):
                yield f"{task_id} was shown as blocked, and the resume lost that"


def debit_once(history: History, records: list[ev.Event]) -> Problems:
    money, budget_usd = (history.sim.money, history.sim.budget_usd) if history.sim else (None, None)
    offers: dict[str, ev.ApprovalRequested] = {}
    states: dict[str, str] = {}
    spent: dict[str, float] = {}
    allowed: dict[str, float] = {}
    debited_usd = 0.0
    for record in records:
        if isinstance(record, ev.AttemptUsage):
            spent[record.task_id] = spent.get(record.task_id, 0.0) + (record.usage.cost_usd or 0.0)
        elif isinstance(record, ev.AttemptStarted) and budget_usd:
            if spent.get(record.task_id, 0.0) > max(budget_usd, allowed.get(record.task_id, 0.0)) - 1e-7:
                yield f"an agent of {record.task_id} started with no money left"
        elif isinstance(record, ev.ApprovalRequested):
            offers[record.approval_id], states[record.approval_id] = record, "not granted"
        elif isinstance(record, ev.ApprovalGranted) and states.get(record.approval_id) == "not granted":
            states[record.approval_id] = "granted"
        elif isinstance(record, ev.ApprovalClosed):
            states[record.approval_id] = "closed"
        elif isinstance(record, ev.SpendDebited):
            debited_usd += record.amount_usd
            if (state := states.get(record.approval_id, "never asked for")) != "granted":
                yield f"{record.task_id} was debited on an approval that was {state}"
            elif (record.ts or "") >= (offers[record.approval_id].expires_at or "never"):
                yield f"{record.task_id} was debited after the offer had expired"
            if (
                not money
                or record.amount_usd > money.ceiling_usd
                or debited_usd > money.balance_usd - money.floor_usd + 1e-7
            ):
                yield f"the debit of {record.task_id} broke the ceiling or the floor"
            states[record.approval_id] = "used already"
            allowed[record.task_id] = spent.get(record.task_id, 0.0) + record.amount_usd


class Invariant(NamedTuple):
    problems: Callable[[History, list[ev.Event]], Problems]
    promise: str
    about: type[ev.Event] = ev.RunStarted  # Without such a record there is nothing to judge.


INVARIANTS = {
    "order-kept": Invariant(order_kept, "No task starts before its dependencies, its wave or its decision."),
    "runs-once": Invariant(runs_once, "No task runs twice at once or after it is done, and `jobs` is kept."),
    "run-settles": Invariant(run_settles, "The run ends, with each task and each attempt settled as it really went."),
    "resume-keeps": Invariant(resume_keeps, "A resume loses nothing that was printed.", ev.RunResumed),
    "debit-once": Invariant(
        debit_once,
        "An approval is debited once, within its limits, and no agent starts without money.",
        ev.AttemptUsage,
    ),
}


@functools.lru_cache(1)
def records_in(journal: str) -> list[ev.Event]:
    """A line that is no record is for `journal-sound` to report."""
    records = []
    for line in journal.encode().split(b"\n")[:-1]:
        with contextlib.suppress(ValueError, RunplanError):
            records.append(codec.decode(line))
    return [record for record in records if record]


def judge_invariants(history: History, checks: list[Finding]) -> list[Finding]:
    """What fails in a run that hung or crashed follows from that."""
    unfinished = any(check.check == "finishes" and check.verdict is Verdict.FAIL for check in checks)
    records = records_in("".join(texts_of(history.last_snapshot)))
    kinds = set(map(type, records))
    findings = []
    for name, invariant in INVARIANTS.items():
        verdict, problems = Verdict.PASS, list(itertools.islice(invariant.problems(history, records), 6))
        if problems:
            verdict = Verdict.FAIL
        elif invariant.about not in kinds:
            verdict, problems = Verdict.SKIP, [f"the journal has no {ev.KINDS[invariant.about]}"]
        message, *more = problems or [f"it held over {len(records)} records"]
        follows = "finishes" if unfinished and verdict.red else None
        findings.append(
            Finding(
                check=name, verdict=verdict, message=message, promise=invariant.promise, evidence=more, follows=follows
            )
        )
    return findings
