"""Tells when an engine has hung or will not stop, and why."""

import time

from canary.agents import ops
from canary.model.history import Ending, History
from canary.runner.stub_server import StubConnection

CASE_SECONDS_MAX = 1800
PRINTED_CHARS_MAX = 32 << 20
CALLS_PER_TASK_MAX = 50


class Watchdog:
    def __init__(self, history: History) -> None:
        self.printed_chars = 0
        self._history = history
        self._began = self._progress = time.monotonic()

    def excuse(self, seconds: float) -> None:
        """Time that the runner took is not the engine's."""
        self._progress += seconds

    def overrun(self, connections: list[StubConnection], is_excused: bool) -> tuple[Ending, str] | None:
        """`is_excused`: a command of the scenario's runs, or it is we who keep the engine waiting."""
        history, now = self._history, time.monotonic()
        moves = [
            now if is_excused else 0.0,
            *(connection.since + self._allowed_s(connection) for connection in connections),
        ]
        self._progress = max(self._progress, min(now, max(moves)))
        if now - self._progress > history.profile.max_gap_s:
            stuck = "; ".join(_stuck(connection) for connection in connections if not connection.held)
            return "hung", f"for {history.profile.max_gap_s:g} s, {stuck or 'no agent ran and the engine did not exit'}"
        if len(history.calls) > CALLS_PER_TASK_MAX * len(history.tasks):
            return "runaway", f"it made over {CALLS_PER_TASK_MAX} calls for each task"
        if self.printed_chars > PRINTED_CHARS_MAX:
            return "runaway", f"it printed over {PRINTED_CHARS_MAX >> 20} MiB"
        if now - self._began > CASE_SECONDS_MAX:
            return "runaway", f"it ran for over {CASE_SECONDS_MAX} s"
        for connection in connections:  # The engine was given a limit, so there is no need to wait out max_gap_s.
            limit_s = history.time_limit_s
            if limit_s and _hangs(connection) and now - connection.since > limit_s + history.profile.grace_s:
                return "hung", f"{_stuck(connection)}, {history.profile.grace_s:g} s past its limit of {limit_s:g} s"
        return None

    def _allowed_s(self, connection: StubConnection) -> float:
        if _hangs(connection):
            return (self._history.time_limit_s or 0.0) + self._history.profile.grace_s
        if isinstance(connection.awaited, ops.Talk | ops.AwaitReader):  # The stub goes on by itself.
            return connection.awaited.patience_s
        return connection.pause.seconds if connection.pause else 0.0


def _hangs(connection: StubConnection) -> bool:
    return connection.pause is not None and connection.pause.kind == "hang"


def _stuck(connection: StubConnection) -> str:
    who = (
        f"the agent of task {connection.stub.call.task_id}"
        if connection.stub and connection.stub.call.task_id
        else "an agent"
    )
    match connection.awaited:
        case ops.Send(fd=fd) if not _hangs(connection):
            return f"{who} could not write to its {'stdout' if fd == ops.STDOUT else 'stderr'}, which nobody read"
        case ops.ReadStdin() | ops.ReadLine():
            return f"{who} waited for its stdin to be closed"
        case ops.StartChild():
            return f"{who} was suspended for touching the terminal, and nobody noticed"
    return f"{who} hung and was not stopped"
