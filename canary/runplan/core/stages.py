"""One task's way from its start to its landing: what each stage starts."""

from collections.abc import Callable
from typing import Literal

from canary.runplan.core import advice, approvals, ladder, usage_limits, verifying
from canary.runplan.core import messages as msg
from canary.runplan.core.attempt import AttemptJob, binding_of, seat_of
from canary.runplan.core.context import Context
from canary.runplan.core.inputs.plan import Task
from canary.runplan.core.jobs import Job
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.state import Stage, TaskState
from canary.runplan.core.text import dollars

# What a stage leaves the task waiting for. None: it has recorded something, and the next stage follows at once.
Waits = Job | msg.GitRequest | ladder.Pause | Literal["person", "resume"] | None

_SUBJECT_CHARS_MAX = 72


def branch_of(run_id: str, state: TaskState) -> str:
    """The branch of the task's next start. Earlier starts keep theirs."""
    return f"runplan/{run_id}/{state.id}" + (f"@{state.starts + 1}" if state.starts else "")


def quarantine(context: Context, state: TaskState, failure: ev.Failure) -> None:
    actions = advice.next_actions(context, state, failure)
    context.emit(ev.TaskQuarantined(branch=state.branch, next_actions=actions, **ev.facts_of(failure)))


def _prepare(context: Context, task: Task, state: TaskState) -> Waits:
    if _usage_limit_for(context, task, state, "coder"):
        return "resume"
    if task.requires_decision:
        if state.approval is None:
            approvals.ask_decision(context, task)
            return None
        if state.approval.status == "pending":
            return "person"
        if state.approval.status == "closed":
            cause = f"it needs a decision, and {state.approval.reason}"
            quarantine(context, state, ev.Failure(task_id=task.id, failure_class="review-rejected", cause=cause))
            return None
    return msg.Prepare(task.id, branch_of(context.run_id, state))


def _commands(context: Context, task: Task, state: TaskState) -> Waits:
    commands = verifying.commands_of(context, task, state.stage)
    if commands and (waits := _make_clone_ready(context, task, state)):
        return waits
    return verifying.start(context, state, commands)


def _make_clone_ready(context: Context, task: Task, state: TaskState) -> Waits:
    """The next step towards the clone for this stage's job, or None once it is ready. It serves one job."""
    branch, user, commit = state.branch or "", state.clone_user, state.commit_to_verify
    setup = verifying.commands_of(context, task, "setup")
    match context.clones.pop(task.id, None):
        case "ready":
            return None
        case "needs-setup":
            return verifying.CommandsJob(context, state, "setup", setup)
        case "has-run-setup":
            return msg.EndSetup(task.id, branch, user, commit)
    keeps_files = user == "coder" and state.has_uncommitted_work
    return msg.CheckOut(task.id, branch, user, commit, bool(setup), keeps_files)


def _agent(context: Context, task: Task, state: TaskState) -> Waits:
    phase: Literal["coder", "review"] = "review" if state.stage == "review" else "coder"
    if phase == "review" and not context.settings.review:
        return _land(context, task, state)
    if limit := _usage_limit_for(context, task, state, phase):
        return _stop_at_usage_limit(context, state, limit)
    budget_usd = context.budget_usd(state)
    if budget_usd is not None and round(budget_usd - state.spent_usd, 6) <= 0:
        _record_spent_budget(context, state, phase, budget_usd)
        return None
    return _make_clone_ready(context, task, state) or AttemptJob(context, task, state, phase)


def _usage_limit_for(context: Context, task: Task, state: TaskState, phase: str) -> ev.UsageLimited | None:
    binding = context.settings.binding(binding_of(context, task, state, seat_of(task, phase)))
    return context.run.usage_limits.get(binding.agent or context.plan.meta.preset)


def _stop_at_usage_limit(context: Context, state: TaskState, limit: ev.UsageLimited) -> Waits:
    """A task that was about to be tried again is blocked by its own failure, since that is how it stands."""
    if state.awaits_retry_of:
        _block_until_resume(context, state, state.awaits_retry_of)
        return None
    context.emit(ev.TaskPaused(task_id=state.id, waits_for=usage_limits.described(limit)))
    return "resume"


def _block_until_resume(context: Context, state: TaskState, failure: ev.Failure) -> None:
    actions, facts = advice.after_usage_limit(context), ev.facts_of(failure)
    context.emit(ev.TaskQuarantined(branch=state.branch, next_actions=actions, at_usage_limit=True, **facts))


def _record_spent_budget(context: Context, state: TaskState, phase: str, budget_usd: float) -> None:
    cause = f"it has spent {dollars(state.spent_usd)} of {dollars(budget_usd)}"
    facts = ev.facts_of(state.failure) if state.failure else {"task_id": state.id}
    facts.update(failure_class="budget-exhausted", cause=cause, phase=phase)
    context.emit(ev.BudgetExhausted(spent_usd=state.spent_usd, budget_usd=budget_usd, **facts))


def _commit(context: Context, task: Task, state: TaskState) -> Waits:
    message = context.secrets.mask(f"{task.id}: {' '.join(task.desc.split())}")[:_SUBJECT_CHARS_MAX]
    return msg.Commit(
        task.id,
        state.branch or "",
        state.base_commit or "",
        state.commit or "",
        message,
        task.files_modify,
        must_have_changed=state.setback is None,
        named=list(state.left),
    )


def _land(context: Context, task: Task, state: TaskState) -> Waits:
    merged, onto = (state.merged.commit, state.merged.onto) if state.merged else (None, None)
    return msg.Land(task.id, state.branch or "", state.commit or "", state.base_commit or "", merged, onto)


def _exhausted(context: Context, task: Task, state: TaskState) -> Waits:
    assert state.setback
    facts = ev.facts_of(state.setback)
    if state.spent_usd:
        facts["cause"] = f"{state.setback.cause}; it has spent {dollars(state.spent_usd)}"
    context.emit(ev.BudgetExhausted(spent_usd=state.spent_usd, budget_usd=context.budget_usd(state), **facts))
    return None


def _fund(context: Context, task: Task, state: TaskState) -> Waits:
    money, approval = context.settings.money, state.approval
    if money is None or (approval and approval.status == "closed"):
        return _climb(context, task, state)
    if approval is None:
        approvals.propose_spend(context, state, money)
    elif approval.status == "granted":
        approvals.debit(context, approval, money)
    else:
        return "person"
    return None


def _climb(context: Context, task: Task, state: TaskState) -> Waits:
    assert state.setback
    setback = state.setback
    if limit := usage_limits.limit_met(state, setback):  # It costs no rung, and the work stays where it is.
        context.emit(limit)
        _block_until_resume(context, state, setback)
        return None
    return ladder.climb(context, task, state, setback)


def _quarantine(context: Context, task: Task, state: TaskState) -> Waits:
    assert state.failure
    quarantine(context, state, state.failure)
    return None


STAGES: dict[Stage, Callable[[Context, Task, TaskState], Waits]] = {
    "prepare": _prepare,
    "coder": _agent,
    "commit": _commit,
    "verify": _commands,
    "gate": _commands,
    "review": _agent,
    "land": _land,
    "exhausted": _exhausted,
    "fund": _fund,
    "climb": _climb,
    "quarantine": _quarantine,
}
