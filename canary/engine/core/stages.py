"""One task's way from its worktree to its landing: what each stage starts, and what git's replies mean."""

from collections.abc import Callable
from typing import Literal

from canary.engine.core import advice, approvals, checking, ladder
from canary.engine.core import events as ev
from canary.engine.core.attempt import AttemptJob
from canary.engine.core.context import Context, evidence
from canary.engine.core.jobs import Job
from canary.engine.core.messages import Commit, GitDone, GitRefused, Land, Prepare, Retire
from canary.engine.core.plan import Task
from canary.engine.core.state import Stage, TaskState
from canary.engine.core.text import Tail, excerpt

# What a stage leaves the task waiting for. None: it has recorded something, and the next stage follows at once.
Waits = Job | Literal["git", "person"] | None


def branch_of(context: Context, state: TaskState) -> str:
    """The branch of the task's next start. Earlier starts keep theirs."""
    return f"runplan/{context.run_id}/{state.id}" + (f"@{state.starts + 1}" if state.starts else "")


def quarantine(context: Context, state: TaskState, failure: ev.Failure) -> None:
    actions = advice.next_actions(context, failure, state.branch)
    context.emit(ev.TaskQuarantined(branch=state.branch, next_actions=actions, **ev.facts_of(failure)))
    if state.branch and failure.failure_class != "interrupted":  # A resume needs the worktree as it is.
        context.effects.append(Retire(state.id, state.branch, keep=True))


def _prepare(context: Context, task: Task, state: TaskState) -> Waits:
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
    context.effects.append(Prepare(task.id, branch_of(context, state)))
    return "git"


def _agent(context: Context, task: Task, state: TaskState) -> Waits:
    phase: Literal["coder", "review"] = "review" if state.stage == "review" else "coder"
    if phase == "review" and not context.settings.review:
        return _land(context, task, state)
    budget_usd = context.budget_usd(state)
    if budget_usd is None or round(budget_usd - state.spent_usd, 6) > 0:
        return AttemptJob(context, task, state, phase)
    cause = f"it has spent ${state.spent_usd:g} of ${budget_usd:g}"
    facts = ev.facts_of(state.failure) if state.failure else {"task_id": task.id}
    facts.update(failure_class="budget-exhausted", cause=cause, phase=phase)
    context.emit(ev.BudgetExhausted(spent_usd=state.spent_usd, budget_usd=budget_usd, **facts))
    return None


def _commit(context: Context, task: Task, state: TaskState) -> Waits:
    message = context.secrets.mask(f"{task.id}: {' '.join(task.desc.split())}")[:72]
    context.effects.append(Commit(task.id, state.branch or "", state.base_commit or "", message))
    return "git"


def _land(context: Context, task: Task, state: TaskState) -> Waits:
    context.effects.append(Land(task.id, state.branch or "", state.commit or ""))
    return "git"


def _exhausted(context: Context, task: Task, state: TaskState) -> Waits:
    assert state.setback
    facts = ev.facts_of(state.setback)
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
    ladder.climb(context, task, state, state.setback)
    return None


def _quarantine(context: Context, task: Task, state: TaskState) -> Waits:
    assert state.failure
    quarantine(context, state, state.failure)
    return None


STAGES: dict[Stage, Callable[[Context, Task, TaskState], Waits]] = {
    "prepare": _prepare,
    "coder": _agent,
    "commit": _commit,
    "verify": checking.start_verify,
    "gate": checking.start_gate,
    "review": _agent,
    "land": _land,
    "exhausted": _exhausted,
    "fund": _fund,
    "climb": _climb,
    "quarantine": _quarantine,
}


def on_git_done(context: Context, state: TaskState, done: GitDone) -> None:
    if state.stage == "prepare":
        context.emit(ev.TaskStarted(task_id=state.id, branch=branch_of(context, state), base_commit=done.commit))
    elif state.stage != "commit":
        context.emit(ev.TaskDone(task_id=state.id, commit=done.commit))
        context.effects.append(Retire(state.id, state.branch or "", keep=False))
    elif done.files or state.setback:
        attempt_id = state.setback.attempt_id if state.setback else checking.work_id(state)
        context.emit(ev.WorkCommitted(task_id=state.id, attempt_id=attempt_id, commit=done.commit, files=done.files))
    else:
        work = state.last_work
        assert work
        context.emit(
            ev.WorkUnchanged(
                task_id=state.id,
                attempt_id=work.attempt_id,
                failure_class="no-change",
                cause=f"no file changed; {work.note or f'the agent said: {work.reply}'}",
                phase="coder",
                log_path=work.log_path,
                log_tail=work.log_tail,
                log_tail_cut=work.log_tail_cut,
            )
        )


def on_git_refused(context: Context, state: TaskState, refused: GitRefused) -> None:
    output = context.secrets.mask(refused.output.rstrip() + "\n")
    log_path = context.new_log(state, "land")
    context.write(log_path, output)
    context.emit(
        ev.GitFailed(
            task_id=state.id,
            attempt_id=checking.work_id(state),
            failure_class="launch-failed" if state.stage == "prepare" else "merge-conflict",
            cause=excerpt(output),
            phase="prepare" if state.stage == "prepare" else "land",
            **evidence(log_path, Tail(output)),
        )
    )
