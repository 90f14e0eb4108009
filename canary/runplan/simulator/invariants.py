"""What must hold in every simulated run, beside the checks. Each reads `runplan`'s own records, and is pure too."""

import contextlib
import functools
import graphlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from canary.findings.result import CheckResult, Severity, Verdict, Violation
from canary.history import History, Line, TaskFacts, task_truths
from canary.history.records import texts_of
from canary.history.screen import find_blocks
from canary.reading.coverage import uncovered
from canary.runplan.core.errors import RunplanError
from canary.runplan.core.records import codec
from canary.runplan.core.records import events as ev
from canary.spec.scenario import LIMITS_THAT_RESET
from canary.spec.virtual import ScriptedMoney

Problems = Iterator[str]

_ROUNDING_USD = 1e-7  # Sums of floats drift. The harness rounds money to 1e-6, so no real difference is this small.
_PROBLEMS_SHOWN_MAX = 6  # The first is the message, and the others are its evidence.


def _ends(records: list[ev.Event]) -> dict[str, str]:
    """Where the journal leaves each task. Read here, and not by the harness's fold, which may be what is wrong."""
    names = {ev.TaskDone: "done", ev.TaskQuarantined: "blocked", ev.TaskRequeued: "queued", ev.TaskStarted: "running"}
    names[ev.TaskPaused] = "queued"
    return {r.task_id: names[type(r)] for r in records if isinstance(r, ev.TaskEvent) and type(r) in names}


def order_kept(history: History, records: list[ev.Event]) -> Problems:
    """Each start of a task is judged by the records before it."""
    tasks = {task.id: task for task in history.tasks}
    waves = {task.id: task.wave for task in history.tasks if task.wave is not None}
    unsettled = dict(waves)
    undecided = set(history.given.sim.decisions) if history.given.sim else set()
    done: set[str] = set()
    for record in records:
        if isinstance(record, ev.TaskStarted) and (task := tasks.get(record.task_id)):
            yield from _started_before_a_dependency(task, done)
            yield from _started_before_a_lower_wave(task, unsettled)
            yield from _started_without_a_decision(task, undecided)
        elif isinstance(record, ev.TaskDone):
            done.add(record.task_id)
            unsettled.pop(record.task_id, None)
        elif isinstance(record, ev.TaskQuarantined):
            unsettled.pop(record.task_id, None)
        elif isinstance(record, ev.TaskRequeued) and record.task_id in waves:
            unsettled[record.task_id] = waves[record.task_id]
        elif isinstance(record, ev.ApprovalGranted):
            undecided.discard(record.task_id)


def _started_before_a_dependency(task: TaskFacts, done: set[str]) -> Problems:
    """A task builds on the work of its dependencies, so each must be done. Blocked is not enough."""
    for dep in task.deps:
        if dep not in done:
            yield f"{task.id} started before {dep} was done"


def _started_before_a_lower_wave(task: TaskFacts, unsettled_waves: dict[str, int]) -> Problems:
    """A wave waits until each task of the lower ones is done or blocked. A task with no wave waits for none."""
    if task.wave is None or min(unsettled_waves.values(), default=task.wave) >= task.wave:
        return
    for other, wave in unsettled_waves.items():
        if wave < task.wave:
            yield f"{task.id} started before {other}, of a lower wave"


def _started_without_a_decision(task: TaskFacts, undecided: set[str]) -> Problems:
    """Only a person may release a task that has `requires_decision`."""
    if task.id in undecided:
        yield f"{task.id} started without the decision that it needs"


def runs_once(history: History, records: list[ev.Event]) -> Problems:
    yield from _two_agents_on_one_task(history)
    yield from _more_agents_than_jobs(history)
    yield from _work_repeated(records)


def _two_agents_on_one_task(history: History) -> Problems:
    """A task has one clone for its coder, so its next agent starts only when the last has ended."""
    for truth in task_truths(history).values():
        for earlier, later in itertools.pairwise(truth.calls):
            if earlier.ended is None or earlier.ended > later.started:
                yield f"{truth.id} had two agents at once"


def _more_agents_than_jobs(history: History) -> Problems:
    """`jobs` is the user's limit on load and on the rate of spending. It holds at every moment."""
    starts = [(call.started, 1) for call in history.calls]
    ends = [(call.ended, -1) for call in history.calls if call.ended]
    most = max(itertools.accumulate(change for _, change in sorted(starts + ends)), default=0)
    if history.given.sim and most > history.given.sim.jobs:
        yield f"{most} agents ran at once, where jobs is {history.given.sim.jobs}"


def _work_repeated(records: list[ev.Event]) -> Problems:
    """A resume must not redo what is on record: a task that is done, or a rung of the fix ladder."""
    done: set[str] = set()
    climbed: dict[str, set[int | None]] = defaultdict(set)
    for record in records:
        if isinstance(record, ev.TaskDone | ev.AttemptEvent) and record.task_id in done:
            yield f"{record.task_id} went on after it was done"
        if isinstance(record, ev.TaskDone):
            done.add(record.task_id)
        elif isinstance(record, ev.TaskRequeued) and (record.afresh or record.lands_again):  # A person's retry.
            climbed[record.task_id].clear()
        elif isinstance(record, ev.FixRung):
            if record.rung in climbed[record.task_id]:
                yield f"{record.task_id} climbed rung {record.rung} twice"
            climbed[record.task_id].add(record.rung)


def run_settles(history: History, records: list[ev.Event]) -> Problems:
    if history.interventions and history.interventions[-1].kind == "sigkill":
        return  # We killed the harness and did not resume it, so it could settle nothing.
    yield from _end_not_recorded(records)
    yield from _tasks_settled_wrongly(history, records)
    yield from _attempts_not_ended_once(records)


def _end_not_recorded(records: list[ev.Event]) -> Problems:
    """Without that last record, a reader cannot tell a run that ended from one that died."""
    if not records or not isinstance(records[-1], ev.RunFinished):
        yield "the journal does not end with run.finished"


def _tasks_settled_wrongly(history: History, records: list[ev.Event]) -> Problems:
    """Each task ends done or blocked, as its agents earned. Only an interrupt or a usage limit may leave one queued."""
    ends = _ends(records)
    at_usage_limit = _met_a_usage_limit(history)
    for truth in task_truths(history).values():
        end = ends.get(truth.id, "queued")
        if end == "queued" and at_usage_limit:
            continue
        if end == "running" or (end == "queued" and not history.interruption):
            yield f"the run ended with {truth.id} still {end}"
        elif (truth.state == "done" and end != "done") or (truth.blocked and end == "done"):
            yield f"the run ended with {truth.id} {end}, but by its agents it was {truth.state}"


def _met_a_usage_limit(history: History) -> bool:
    return any(call.played.failure in LIMITS_THAT_RESET for call in history.calls)


def _attempts_not_ended_once(records: list[ev.Event]) -> Problems:
    """An attempt with no end shows as running for ever, and one with two has no single outcome."""
    closed = Counter(r.attempt_id for r in records if isinstance(r, ev.AttemptCompleted | ev.AttemptFailed))
    for record in records:
        if isinstance(record, ev.AttemptStarted) and closed[record.attempt_id] != 1:
            yield f"an attempt of {record.task_id} was ended {closed[record.attempt_id]} times"


def resume_keeps(history: History, records: list[ev.Event]) -> Problems:
    """A person may have acted on any line that was printed before the last restart, so each must still be true."""
    snapshot, profile = history.seen.last_snapshot, history.profile
    restarts = [restart.at for restart in history.did("restart")]
    if not (restarts and snapshot and profile.journal):
        return
    before = [line for line in snapshot.lines if line.at < restarts[-1]]
    yield from (f"no record is left of: {line.text}" for line in uncovered(profile.journal, before, texts_of(snapshot)))
    ends = _ends(records)
    yield from _done_tasks_lost(history, before, ends)
    yield from _blocked_tasks_lost(history, before, ends, _blocked_until_resume(history, records))


def _done_tasks_lost(history: History, before: list[Line], ends: dict[str, str]) -> Problems:
    """A task that was shown as done has landed, and stays done."""
    profile = history.profile
    for claim in find_blocks(profile.terminal.done or "", before):
        if ends.get(task_id := claim.fields["taskId"] or "") != "done":
            yield f"{task_id} was shown as done, and the resume lost that"


def _blocked_until_resume(history: History, records: list[ev.Event]) -> set[str]:
    """The tasks that a usage limit kept from their next attempt, and those that depend on them."""
    if not _met_a_usage_limit(history):
        return set()
    held_up = {record.task_id for record in records if isinstance(record, ev.TaskQuarantined) and record.at_usage_limit}
    deps = {task.id: task.deps for task in history.tasks}
    for task_id in graphlib.TopologicalSorter(deps).static_order():
        if not held_up.isdisjoint(deps[task_id]):
            held_up.add(task_id)
    return held_up


def _blocked_tasks_lost(history: History, before: list[Line], ends: dict[str, str], held_up: set[str]) -> Problems:
    """A task that was shown as blocked stays so and gets no further agent, unless a person asks for a retry."""
    profile = history.profile
    if history.given.sim and any(stop.then == "retry" for stop in history.given.sim.stops):
        return
    for block in find_blocks(profile.terminal.block or "", before):
        task_id = block.fields["taskId"] or ""
        if block.fields["failureClass"] == "interrupted" or task_id in held_up:
            continue  # That task has not used up its attempts, and a resume is meant to go on with it.
        went_on = any(call.task_id == task_id and call.started > block.at for call in history.calls)
        if went_on or ends.get(task_id) != "blocked":
            yield f"{task_id} was shown as blocked, and the resume lost that"


class _Ledger:
    """The money and the approvals, by the records so far."""

    def __init__(self) -> None:
        self.offers: dict[str, ev.ApprovalRequested] = {}
        self.approval_states: dict[str, str] = {}
        self.spent_usd: dict[str, float] = defaultdict(float)  # By task.
        self.funded_usd: dict[str, float] = defaultdict(float)  # By task: its budget, once a debit has raised it.
        self.debited_usd = 0.0

    def apply(self, record: ev.Event) -> None:
        if isinstance(record, ev.AttemptUsage):
            self.spent_usd[record.task_id] += record.usage.cost_usd or 0.0
        elif isinstance(record, ev.ApprovalRequested):
            self.offers[record.approval_id] = record
            self.approval_states[record.approval_id] = "not granted"
        elif isinstance(record, ev.ApprovalGranted) and self.approval_states.get(record.approval_id) == "not granted":
            self.approval_states[record.approval_id] = "granted"
        elif isinstance(record, ev.ApprovalClosed):
            self.approval_states[record.approval_id] = "closed"
        elif isinstance(record, ev.SpendDebited):
            self.approval_states[record.approval_id] = "used already"
            self.debited_usd += record.amount_usd
            self.funded_usd[record.task_id] = self.spent_usd[record.task_id] + record.amount_usd


def debit_once(history: History, records: list[ev.Event]) -> Problems:
    """Each start of an agent, and each debit, is judged by the records before it."""
    money, budget_usd = (history.given.sim.money, history.given.sim.budget_usd) if history.given.sim else (None, None)
    ledger = _Ledger()
    for record in records:
        if isinstance(record, ev.AttemptStarted) and budget_usd:
            yield from _started_without_money(record, ledger, budget_usd)
        elif isinstance(record, ev.SpendDebited):
            yield from _debited_without_approval(record, ledger)
            yield from _debited_past_a_limit(record, ledger, money)
        ledger.apply(record)


def _started_without_money(start: ev.AttemptStarted, ledger: _Ledger, budget_usd: float) -> Problems:
    """An agent that is running may overshoot the budget. No further one may start once it is spent."""
    allowed_usd = max(budget_usd, ledger.funded_usd[start.task_id])
    if ledger.spent_usd[start.task_id] > allowed_usd - _ROUNDING_USD:
        yield f"an agent of {start.task_id} started with no money left"


def _debited_without_approval(debit: ev.SpendDebited, ledger: _Ledger) -> Problems:
    """A person's yes pays for one debit, and only until it is revoked or its offer expires."""
    state = ledger.approval_states.get(debit.approval_id, "never asked for")
    if state != "granted":
        yield f"{debit.task_id} was debited on an approval that was {state}"
        return
    expires_at = ledger.offers[debit.approval_id].expires_at
    if expires_at and debit.ts and debit.ts >= expires_at:  # Timestamps of one format sort as text.
        yield f"{debit.task_id} was debited after the offer had expired"


def _debited_past_a_limit(debit: ev.SpendDebited, ledger: _Ledger, money: ScriptedMoney | None) -> Problems:
    """Whatever a person approves, no debit is over the ceiling, and together they leave the floor untouched."""
    within_limits = (
        money is not None
        and debit.amount_usd <= money.ceiling_usd
        and ledger.debited_usd + debit.amount_usd <= money.balance_usd - money.floor_usd + _ROUNDING_USD
    )
    if not within_limits:
        yield f"the debit of {debit.task_id} broke the ceiling or the floor"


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


def code_of(invariant: str) -> str:
    return f"not-{invariant}"


def judge_invariants(history: History, checks: list[CheckResult]) -> list[CheckResult]:
    """What fails in a run that hung or crashed follows from that."""
    unfinished = next((one for one in checks if one.check == "finishes" and one.verdict is Verdict.FAIL), None)
    records = records_in("".join(texts_of(history.seen.last_snapshot)))
    check_results = []
    for name, invariant in INVARIANTS.items():
        if problems := list(itertools.islice(invariant.problems(history, records), _PROBLEMS_SHOWN_MAX)):
            failed = CheckResult.of(name, invariant.promise, [_violation(name, invariant, problems)])
            check_results.append(failed.following(unfinished) if unfinished else failed)
            continue
        if invariant.about in map(type, records):
            verdict, message = Verdict.PASS, f"it held over {len(records)} records"
        else:
            verdict, message = Verdict.SKIP, f"the journal has no {ev.KINDS[invariant.about]}"
        check_results.append(CheckResult(check=name, verdict=verdict, message=message, promise=invariant.promise))
    return check_results


def _violation(name: str, invariant: Invariant, problems: list[str]) -> Violation:
    """An invariant has one code. Each is about work, money or the truth, so each is severe."""
    meaning = f"This did not hold: {invariant.promise}"
    return Violation(
        code=code_of(name), severity=Severity.HIGH, meaning=meaning, message=problems[0], evidence=problems[1:]
    )
