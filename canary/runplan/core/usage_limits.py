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
    if failure.failure_class != "rate-limited" or _SAYS_IT_IS_NONE.search(failure.cause or ""):
        return None
    notice = state.limit_notice if state.limit_notice and state.limit_notice.status == "rejected" else None
    if notice is None and not _USAGE_LIMIT.search(failure.cause or ""):
        return None
    resets = notice.resets_at if notice else None
    if resets is None and (words := _RESETS_IN_WORDS.search(failure.cause or "")):
        resets = words["when"]
    if resets is None and (epoch := _RESETS_AS_EPOCH.search(failure.cause or "")):
        resets = timestamp(int(epoch[1]) * 1000)
    return ev.UsageLimited(task_id=state.id, agent=state.last_agent or "", phase=failure.phase, resets=resets)


def described(limit: ev.UsageLimited) -> str:
    resets = f", which resets {limit.resets}" if limit.resets else ""
    return f"the usage limit of {limit.agent}{resets}"
