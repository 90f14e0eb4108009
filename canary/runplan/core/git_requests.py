"""Tasks that wait for git: whose turn it is to land, how long a lock is waited for, and saying so.

One task lands at a time, and keeps its turn while its merge is verified. Otherwise each landing would make
all the others verify their work again.
"""

from msgspec import Struct

from canary.runplan.core import messages as msg
from canary.runplan.core.context import Context
from canary.runplan.core.records import events as ev
from canary.runplan.core.text import seconds

# An editor or a prompt holds a lock for a moment. One that lasts is a dead process's, or a person's.
LOCK_MS_MAX = 15_000
_SAY_WAIT_AFTER_MS = 1000
_SAY_SLOW_GIT_AFTER_MS = 10_000

_DOING: dict[type, str] = {
    msg.Prepare: "find where it starts",
    msg.CheckOut: "check out its files",
    msg.EndSetup: "note what `setup` made",
    msg.Commit: "commit its work",
    msg.Land: "land its work",
}


class _Request(Struct):
    effect: msg.GitRequest
    since_ms: int
    is_with_git: bool = False
    busy: msg.GitBusy | None = None  # Why git could not do it the last time.
    locked_since_ms: int | None = None
    said: str | None = None


class GitRequests:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._open: dict[str, _Request] = {}
        self._landing: str | None = None  # The task whose turn it is.

    def ask(self, effect: msg.GitRequest) -> None:
        request = self._open[effect.task_id] = _Request(effect, self._context.now.mono_ms)
        self._send_if_allowed(request)

    def close(self, task_id: str) -> msg.GitRequest:
        return self._open.pop(task_id).effect

    def end_turn_of(self, task_id: str) -> None:
        if self._landing != task_id:
            return
        self._landing = None
        self._context.effects.append(msg.EndLanding(task_id))
        if not self._context.run.interrupted:
            self._send_all()

    def on_busy(self, busy: msg.GitBusy) -> msg.GitRefused | None:
        """The request is sent again at the next tick, unless it has waited long enough for a lock."""
        request, now_ms = self._open[busy.task_id], self._context.now.mono_ms
        request.is_with_git, request.busy = False, busy
        if busy.lock is None:
            return None
        if request.locked_since_ms is None:
            request.locked_since_ms = now_ms
        waited_ms = now_ms - request.locked_since_ms
        if waited_ms < min(LOCK_MS_MAX, self._context.settings.timeout_s * 1000):
            return None
        problem = f"{busy.lock} was still there after {seconds(waited_ms)}: another git is at work, or one has died"
        return msg.GitRefused(busy.task_id, problem, "lock")

    def not_with_git(self) -> list[str]:
        """The tasks whose requests can be dropped without waiting for an answer."""
        return [task_id for task_id, request in self._open.items() if not request.is_with_git]

    def on_tick(self) -> None:
        for task_id, request in self._open.items():
            what = self._worth_saying(request)
            if what and what != request.said:
                request.said = what
                self._context.emit(ev.TaskWaiting(task_id=task_id, waits_for=what))
        self._send_all()

    def _worth_saying(self, request: _Request) -> str | None:
        waited_ms = self._context.now.mono_ms - request.since_ms
        if waited_ms < _SAY_WAIT_AFTER_MS:
            return None
        if request.busy and request.busy.lock:
            return f"another git to let go of {request.busy.lock}"
        if request.busy:
            return "another run to finish its landing"
        if not request.is_with_git:
            return "its turn to land"
        if waited_ms >= min(_SAY_SLOW_GIT_AFTER_MS, self._context.settings.stall_s * 1000):
            return f"git to {_DOING[type(request.effect)]}"
        return None

    def _send_all(self) -> None:
        for request in self._open.values():
            if not request.is_with_git:
                self._send_if_allowed(request)

    def _send_if_allowed(self, request: _Request) -> None:
        if isinstance(request.effect, msg.Land):
            if self._landing not in (None, request.effect.task_id):
                return
            self._landing = request.effect.task_id
        request.is_with_git = True
        self._context.effects.append(request.effect)
