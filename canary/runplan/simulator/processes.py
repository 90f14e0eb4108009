"""Processes on virtual time: a stub agent, driven by the real call router, and a verify command."""

import json
from collections import deque
from collections.abc import Callable

from canary.agents import ops, tool_server
from canary.agents.stub_process import StubProcess
from canary.runplan.core import messages as msg
from canary.runplan.core.agents.listening import McpObserver
from canary.runplan.simulator import shell
from canary.runplan.simulator.repository import Files
from canary.runplan.simulator.scheduler import Scheduler, TaskDelays
from canary.spec.virtual import Reads

_KILL_AFTER_MS = 2000
_PAUSE_OUTPUT_EVERY_MS = 250
_SIGNALS = {"SIGKILL": 9, "SIGSEGV": 11, "SIGTERM": 15}
_STREAMS: dict[int, msg.Stream] = {ops.STDOUT: "stdout", ops.STDERR: "stderr"}


class Process:
    """As the host reports one: spawned, then its output, then its exit. Each comes a moment after the fact."""

    def __init__(
        self,
        spawn: msg.Spawn,
        files: Files,
        scheduler: Scheduler,
        delays: TaskDelays,
        post: Callable[[msg.Input], None],
    ):
        self.spawn = spawn
        self.alive = True
        self.silent_ms = 0  # Before it does anything.
        self._files = files
        self._scheduler = scheduler
        self._delays = delays
        self._post = post
        self._ignores_term = False

    def start(self, pid: int) -> None:
        self._scheduler.after(0, lambda: self._post(msg.Spawned(self.spawn.task_id, pid)))
        self._scheduler.after(self.silent_ms + self._delays.delay_ms(), self._work)

    def stop(self) -> None:
        code, delay_ms = (-9, _KILL_AFTER_MS) if self._ignores_term else (-15, self._delays.delay_ms())
        self._scheduler.after(delay_ms, lambda: self._exit(code))

    def mark_dead(self) -> None:
        self.alive = False

    def _exit(self, code: int) -> None:
        if self.alive:
            self.mark_dead()
            self._scheduler.after(self._delays.delay_ms(), lambda: self._post(msg.Exited(self.spawn.task_id, code)))

    def _work(self) -> None:
        if self.alive:
            code, output = shell.run(self.spawn.argv[-1], self._files)
            if output:
                self._post(msg.Output(self.spawn.task_id, "stdout", output.encode()))
            self._exit(code)


class AgentProcess(Process):
    stub: StubProcess
    reads: Reads
    pause: ops.Pause | None = None

    def attach(self, stub: StubProcess, reads: Reads) -> None:
        self.stub, self.reads = stub, reads
        self._observers: dict[str, McpObserver] = {}
        self._pieces: deque[tuple[int, bytes, ops.Send | None]] = deque()

    def mark_dead(self) -> None:
        self.stub.end(self._scheduler.moment())
        self.alive, self.pause = False, None

    def resume(self, after_ms: int = 0) -> None:
        self.pause = None
        self._scheduler.after(after_ms, self._work)

    def _work(self) -> None:
        """Play on to the next read of the harness's."""
        if not self.alive:
            return
        merged = {ops.STDOUT: b"", ops.STDERR: b""}
        op = None if self._pieces else self._next_op()
        while self.reads == "merged" and isinstance(op, ops.Send):
            self.stub.did(op, self._scheduler.moment())
            merged[op.fd] += op.text.encode(errors="surrogateescape")
            op = self._next_op()
        if self.reads == "merged":  # Two pipes keep no order between them.
            for fd in sorted(merged, reverse=self._delays.draw() < 0.5):
                self._deliver(fd, merged[fd])
        if isinstance(op, ops.Send):
            self._cut(op)
        if self._pieces:
            fd, data, whole = self._pieces.popleft()
            if whole:
                self.stub.did(whole, self._scheduler.moment())
            self._deliver(fd, data)
            self._scheduler.after(self._delays.delay_ms(), self._work)
        elif op:
            self._wait_or_end(op)

    def _next_op(self) -> ops.Op:
        """The next one that the harness can notice."""
        reply = None
        while True:
            op, reply = self.stub.ops.send(reply), None
            if isinstance(op, ops.Send | ops.Pause | ops.Exit | ops.Die):
                return op
            if isinstance(op, ops.WriteFile):
                self._files[op.path.removeprefix(f"{self.stub.persona.invocation.cwd}/")] = op.text
            elif isinstance(op, ops.ReadStdin):
                reply = self.spawn.stdin
            elif isinstance(op, ops.Talk):
                reply = self._talk(op)
            elif isinstance(op, ops.Listed):
                self.stub.did(op, self._scheduler.moment())
            elif isinstance(op, ops.StartChild):
                self._ignores_term |= op.kind == "ignores-term"

    def _talk(self, op: ops.Talk) -> str:
        """The stub server, behind the tap's own observer."""
        observer, server = self._observers.setdefault(op.name, McpObserver()), json.loads(op.server.argv[-1])
        reply = ""
        for line in op.text.encode().splitlines():
            observer.from_agent(line)
            reply += tool_server.answer(server, line)
        dead = server.get("kind") == "dead"
        reports = (
            observer.ended("it exited 1", tool_server.LAST_WORDS) if dead else observer.from_server(reply.encode())
        )
        for report in reports.splitlines():
            self._post(msg.Tapped(self.spawn.task_id, op.name, report))
        return "" if dead else reply

    def _cut(self, op: ops.Send) -> None:
        """Cuts are fractions of the text, so that other prose changes no delay and no order."""
        data, draw = op.text.encode(errors="surrogateescape"), self._delays.draw
        cuts = sorted(int(draw() * len(data)) for _ in range(int(draw() * 3))) if self.reads == "pieces" else []
        self._pieces += [(op.fd, data[start:end], None) for start, end in zip([0, *cuts], cuts, strict=False)]
        self._pieces.append((op.fd, data[cuts[-1] if cuts else 0 :], op))

    def _deliver(self, fd: int, data: bytes) -> None:
        if data:
            self._post(msg.Output(self.spawn.task_id, _STREAMS[fd], data))

    def _wait_or_end(self, op: ops.Op) -> None:
        self.stub.did(op, self._scheduler.moment())
        if isinstance(op, ops.Exit | ops.Die):
            self._exit(op.code if isinstance(op, ops.Exit) else -_SIGNALS[op.signal])
        elif isinstance(op, ops.Pause) and op.kind == "sleep":
            self._scheduler.after(round(op.seconds * 1000), self._work)
        elif isinstance(op, ops.Pause):
            self.pause = op
            self._scheduler.after(_PAUSE_OUTPUT_EVERY_MS, lambda: self._write_during(op), repeats=True)

    def _write_during(self, pause: ops.Pause) -> None:
        if self.pause is not pause:
            return
        for op in self.stub.meanwhile(pause):
            if isinstance(op, ops.Send):
                self.stub.did(op, self._scheduler.moment())
                self._deliver(op.fd, op.text.encode())
        self._scheduler.after(_PAUSE_OUTPUT_EVERY_MS, lambda: self._write_during(pause), repeats=True)
