"""Uses a server as its user would: waits until it is ready, hands it the tasks, lets them settle, and stops it."""

import time
from collections import deque
from collections.abc import Callable
from enum import Enum, auto

from canary.errors import CannotJudge
from canary.history import History, Line
from canary.runner.server.requests import PendingRequest, Reply
from canary.runner.server.screen import ServerScreen, each_time
from canary.runner.workspace.workspace import Workspace
from canary.spec.server import Request, Server
from canary.text import user_regex
from canary.text.plain import shorten

_ASK_EVERY_S = 0.1


class Stage(Enum):
    STARTING = auto()
    SUBMITTING = auto()
    WORKING = auto()
    LAST_LOOK = auto()  # The views are asked for once more, now that all has settled.
    STOPPING = auto()


class ServerUser:
    def __init__(
        self,
        server: Server,
        workspace: Workspace,
        history: History,
        screen: tuple[Callable[[], list[Line]], Callable[[str], None]],
        terminate: Callable[[], None],
    ) -> None:
        """`screen` reads the screen, and adds to it."""
        self.stage = Stage.STARTING
        self._server = server
        self._workspace = workspace
        self._history = history
        self._lines, show = screen
        self._terminate = terminate
        self.screen = ServerScreen(server, workspace, show)
        self._to_submit = deque(each_time(server.submit, workspace) if server.submit else [])
        self._to_ask: deque[tuple[Request, str | None]] = deque()  # What is left of `ready` or `settled`.
        self._pending: PendingRequest | None = None
        self._due = 0.0
        self._last_problem = ""
        self._last_round = 0

    def tend(self, agents_run: bool, still_s: float) -> bool:
        """Returns whether the run has moved on. `still_s` is for how long it has not."""
        before = self.stage, len(self._to_submit)
        self.screen.read_logs()
        if self.stage not in (Stage.STARTING, Stage.STOPPING):
            self.screen.ask_for_views()
        if self.stage is Stage.STARTING and (self._server.ready is None or self._is_so(self._server.ready)):
            self.stage = Stage.SUBMITTING
        elif self.stage is Stage.SUBMITTING:
            self._submit()
        elif self.stage is Stage.WORKING and not agents_run and self._has_settled(still_s):
            self._take_last_look()
        elif self.stage is Stage.LAST_LOOK and agents_run:
            self.stage = Stage.WORKING
        elif self.stage is Stage.LAST_LOOK and self.screen.rounds_ended >= self._last_round:
            self._stop()
        return before != (self.stage, len(self._to_submit))

    @property
    def ends_by_standing_still(self) -> bool:
        return self.stage is Stage.WORKING and self._server.settled is None

    def why_it_hangs(self) -> str | None:
        """When nothing has moved for too long. None if that is how this server shows that it is done."""
        if self.ends_by_standing_still:
            self._take_last_look()
            return None
        reply = self._pending.reply() if self._pending and self.stage is Stage.STOPPING else None
        if reply and reply.problem:
            raise CannotJudge(f"server.stop failed: {reply.problem}. Correct the request.", reply.text)
        if self.stage is Stage.LAST_LOOK:
            raise CannotJudge("server.views took too long. Ask for less, or raise max_gap_s.")
        return {
            Stage.STARTING: f"server.ready never said yes: {self._last_problem}",
            Stage.SUBMITTING: f"server.submit did not get through: {self._last_problem or 'it got no reply'}",
            Stage.WORKING: f"no agent ran, and server.settled never said yes: {self._last_problem}",
            Stage.STOPPING: "it was told to stop, and did not",
        }[self.stage]

    def start_again(self) -> None:
        """It is not handed again what it has taken."""
        self.stage, self._pending = Stage.STARTING, None
        self._to_ask.clear()

    def _submit(self) -> None:
        if not self._to_submit:
            self.stage = Stage.WORKING
        elif reply := self._reply_to(*self._to_submit[0]):
            calls, (_, task_id) = self._history.task_calls, self._to_submit[0]
            if reply.problem and not calls:
                return  # It may not listen yet, so it is asked again.
            self._to_submit.popleft()
            self.screen.show_reply(reply.text)
            # A command that waits for its task fails with that task, which is no fault of the profile.
            if reply.problem and task_id and all(call.task_id != task_id for call in calls):
                self._history.script.notes.append(f"server.submit failed for {task_id}: {self._last_problem}")

    def _has_settled(self, still_s: float) -> bool:
        history, is_quiet = self._history, still_s >= self._history.profile.grace_s
        if self._server.settled is None:
            return is_quiet and history.every_task_has_succeeded
        # Just after it was handed its tasks, a server may not have begun them.
        all_were_called = {task.id for task in history.tasks} <= {call.task_id for call in history.calls}
        return (all_were_called or is_quiet) and self._is_so(self._server.settled)

    def _is_so(self, question: Request) -> bool:
        if question.screen is not None:
            self._last_problem = f"it has not shown '{question.screen}'"
            shown = "\n".join(line.text for line in self._lines())
            return bool(user_regex.search(question.screen, shown, multiline=True))
        self._to_ask = self._to_ask or deque(each_time(question, self._workspace))
        if (reply := self._reply_to(*self._to_ask[0])) and reply.problem is None:
            self._to_ask.popleft()
            return not self._to_ask
        return False

    def _reply_to(self, request: Request, task_id: str | None) -> Reply | None:
        """None until it has come. The next call then asks anew, after a pause if this one went wrong."""
        if self._pending is None and time.monotonic() >= self._due:
            self._pending = PendingRequest(request, self._workspace, task_id)
        if not (self._pending and (reply := self._pending.reply())):
            return None
        self._pending = None
        if reply.problem:
            self._due = time.monotonic() + _ASK_EVERY_S
            self._last_problem = shorten(" ".join([reply.problem, *reply.text.split()]))
        return reply

    def _take_last_look(self) -> None:
        self.stage, self._last_round = Stage.LAST_LOOK, self.screen.rounds_begun + 1

    def _stop(self) -> None:
        self.screen.require_every_view()
        self.stage, self._pending = Stage.STOPPING, None
        if self._server.stop:
            self._pending = PendingRequest(self._server.stop, self._workspace, None)
        else:
            self._terminate()
