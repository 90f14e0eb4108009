"""What only a person may allow: a task's `requires_decision`, and spending past its budget.

runplan proposes, a person answers, and runplan debits. All three are records, so the ledger is the journal.
"""

import json
from typing import Any

from msgspec.structs import asdict

from canary.runplan.core.context import Context
from canary.runplan.core.errors import NextAction, RunplanError
from canary.runplan.core.inputs.plan import Task
from canary.runplan.core.inputs.settings import Money
from canary.runplan.core.messages import Approve
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.state import Approval, TaskState
from canary.runplan.core.text import excerpt, timestamp, wall_ms_of

EXPIRED = "it expired"  # The reason in the record that closes an offer whose time is up.

_AMOUNT_USD_MIN = 1e-6  # Money is rounded to six places, so less would be a debit of nothing.


def ask_decision(context: Context, task: Task) -> None:
    question = task.requires_decision
    _ask(context, task.id, excerpt(question if isinstance(question, str) else json.dumps(question)))


def propose_spend(context: Context, state: TaskState, money: Money) -> None:
    """Ask for one more budget's worth, or as much of it as ceiling and floor allow."""
    amount_usd = round(min(context.settings.budget_usd or money.ceiling_usd, _most_to_offer(context, money)), 6)
    if amount_usd <= 0:
        # Expired from the start, or a crash before the next record would leave it open for ever.
        offer = _ask(context, state.id, "spend more?", 0.0, timestamp(context.now.wall_ms))
        _close(context, offer, "the balance is at its floor")
    else:
        expires_at = timestamp(context.now.wall_ms + money.expiry_s * 1000)
        _ask(context, state.id, _question(amount_usd, expires_at), amount_usd, expires_at)


def follow_the_balance(context: Context) -> None:
    """Lower each open offer that could no longer be approved, so that its command always works."""
    money = context.settings.money
    if money is None:
        return
    most_usd = _most_to_offer(context, money)
    for approval in context.run.approvals.values():
        offer = approval.request
        if approval.status != "pending" or offer.amount_usd is None or offer.amount_usd <= most_usd:
            continue
        if most_usd < _AMOUNT_USD_MIN:
            _close(context, approval, "the balance is at its floor")
        else:
            lowered: dict[str, Any] = {"amount_usd": most_usd, "question": _question(most_usd, offer.expires_at)}
            context.emit(ev.ApprovalRevised(**asdict(offer) | lowered))


def _most_to_offer(context: Context, money: Money) -> float:
    return min(money.ceiling_usd, _free_usd(context, money))


def _question(amount_usd: float, expires_at: str | None) -> str:
    return f"spend ${amount_usd:g} more? The offer ends {expires_at}"


def debit(context: Context, approval: Approval, money: Money) -> None:
    """Use a granted approval. The guards run again, since time passes and other tasks spend after a grant."""
    amount_usd = approval.amount_usd or 0.0
    if expire(context, approval):
        return
    if problem := _over_limit(context, amount_usd, money):
        _close(context, approval, problem)
        return
    request = approval.request
    context.emit(
        ev.SpendDebited(
            task_id=request.task_id,
            approval_id=request.approval_id,
            amount_usd=amount_usd,
            balance_usd=round(money.balance_usd - context.run.debited_usd - amount_usd, 6),
            key=f"debit:{request.approval_id}",
        )
    )
    follow_the_balance(context)


def expire(context: Context, approval: Approval) -> bool:
    """Close an unused approval whose time is up."""
    expires_ms = wall_ms_of(approval.request.expires_at)
    if approval.status not in ("pending", "granted") or expires_ms is None or context.now.wall_ms < expires_ms:
        return False
    _close(context, approval, EXPIRED)
    return True


def answer(context: Context, approve: Approve) -> ev.Event:
    """Record a person's answer, or raise why it cannot be taken."""
    approval = context.run.approvals.get(approve.approval_id)
    if approval is None:
        see = NextAction("See what waits for a person.", context.command("status", context.run_id))
        raise RunplanError(f"run {context.run_id} has no approval {approve.approval_id!r}", see)
    request, money = approval.request, context.settings.money
    state = context.run.tasks[request.task_id]
    expire(context, approval)
    if approval.status == "closed":
        raise RunplanError(f"approval {request.approval_id} is closed: {approval.reason}")
    if approve.revoke:
        if approval.status == "used" or (request.amount_usd is None and state.stage != "prepare"):
            raise RunplanError(f"approval {request.approval_id} has been used, and cannot be revoked")
        return _close(context, approval, "a person revoked it")
    if request.amount_usd is None and approve.amount_usd is not None:
        raise RunplanError(f"approval {request.approval_id} is not about money", "Leave out --amount.")
    amount_usd = request.amount_usd if approve.amount_usd is None else approve.amount_usd
    spends = approval.status == "pending" and amount_usd is not None
    if spends and money and (problem := _over_limit(context, amount_usd or 0.0, money)):
        raise RunplanError(problem, NextAction("Approve the amount that was proposed.", request.command))
    return context.emit(
        ev.ApprovalGranted(
            task_id=request.task_id,
            approval_id=request.approval_id,
            amount_usd=amount_usd,
            key=f"grant:{request.approval_id}",
        )
    )


def _free_usd(context: Context, money: Money) -> float:
    return round(money.balance_usd - money.floor_usd - context.run.debited_usd, 6)


def _over_limit(context: Context, amount_usd: float, money: Money) -> str | None:
    if not amount_usd >= _AMOUNT_USD_MIN:  # Also refuses NaN.
        return f"${amount_usd:g} is no amount to spend"
    if amount_usd > money.ceiling_usd:
        return f"${amount_usd:g} is over the ceiling of ${money.ceiling_usd:g}"
    if amount_usd > _free_usd(context, money):
        return f"${amount_usd:g} would take the balance under its floor of ${money.floor_usd:g}"
    return None


def _ask(
    context: Context, task_id: str, question: str, amount_usd: float | None = None, expires_at: str | None = None
) -> Approval:
    approval_id = f"{context.run_id}.a{len(context.run.approvals) + 1}"
    context.emit(
        ev.ApprovalRequested(
            task_id=task_id,
            approval_id=approval_id,
            question=question,
            command=context.command("approve", approval_id),
            amount_usd=amount_usd,
            expires_at=expires_at,
        )
    )
    return context.run.approvals[approval_id]


def _close(context: Context, approval: Approval, reason: str) -> ev.Event:
    request = approval.request
    return context.emit(ev.ApprovalClosed(task_id=request.task_id, approval_id=request.approval_id, reason=reason))
