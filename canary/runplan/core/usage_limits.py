"""An account's usage limit: it is no fault of the task that meets it, and every other task would meet it too."""

import re

from canary.runplan.core.records import events as ev
from canary.runplan.core.records.state import TaskState
from canary.runplan.core.text import timestamp

# A plain 429 is not among these: it passes within a minute, and may concern one model alone.
_USAGE_LIMIT = re.compile(r"hit your .{0,20}limit|usage limit|quota exceeded", re.IGNORECASE)
_SAYS_IT_IS_NONE = re.compile(r"(\bnot|n['’]t|unrelated to) (\w+ ){0,3}(usage|plan) limit", re.IGNORECASE)
_RESETS_IN_WORDS = re.compile(r"(?:resets|try again) (?P<when>[^;\n]{1,60}?)(?:\.? *$|\. |;)", re.IGNORECASE)
_RESETS_AS_EPOCH = re.compile(r"limit reached\|(\d{10})\b")


def limit_met(state: TaskState, failure: ev.Failure) -> ev.UsageLimited | None:
    cause = failure.cause or ""
    if failure.failure_class != "rate-limited" or _SAYS_IT_IS_NONE.search(cause):
        return None
    notice = state.limit_notice
    if notice and notice.status == "rejected":
        resets = notice.resets_at or _resets_in(cause)
    elif _USAGE_LIMIT.search(cause):
        resets = _resets_in(cause)
    else:
        return None
    return ev.UsageLimited(task_id=state.id, agent=state.last_agent or "", phase=failure.phase, resets=resets)


def _resets_in(cause: str) -> str | None:
    if words := _RESETS_IN_WORDS.search(cause):
        return words["when"]
    epoch = _RESETS_AS_EPOCH.search(cause)
    return timestamp(int(epoch[1]) * 1000) if epoch else None


def described(limit: ev.UsageLimited) -> str:
    resets = f", which resets {limit.resets}" if limit.resets else ""
    return f"the usage limit of {limit.agent}{resets}"
