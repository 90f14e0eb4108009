"""The host's loop: feeds inputs to the core, one at a time, and carries out the effects in order."""

import contextlib
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from canary.runplan.core import messages as msg
from canary.runplan.core.errors import RunplanError
from canary.runplan.core.records.events import Event
from canary.runplan.core.step import Core
from canary.runplan.host import leftovers, processes
from canary.runplan.host.environment import after_setup
from canary.runplan.host.git.worker import GitWorker
from canary.runplan.host.inbox import Inbox
from canary.runplan.host.journal import Journal
from canary.runplan.host.terminal import Terminal

TICK_S = 0.1
_GAP_MS_MAX = 1000  # The loop reads the clock ten times a second. After a longer gap, it was not running.
_OUTPUTS_QUEUED_MAX = 16  # Past this an agent's pipe fills and it waits, so memory does not grow with its output.

Reply = Callable[[Event | RunplanError], None]


class _Clock:
    """The core's time. Its monotonic part stands still while runplan does, so a suspended machine charges no agent.

    The system's own monotonic clock runs on through SIGSTOP, a frozen container and a paused virtual machine.
    """

    def __init__(self) -> None:
        self._read_ms = time.monotonic_ns() // 1_000_000
        self._running_ms = 0

    def now(self) -> msg.Now:
        before_ms, self._read_ms = self._read_ms, time.monotonic_ns() // 1_000_000
        gap_ms = self._read_ms - before_ms
        if gap_ms <= _GAP_MS_MAX:
            self._running_ms += gap_ms
        return msg.Now(time.time_ns() // 1_000_000, self._running_ms)


def _write_file(effect: msg.Write) -> None:
    path = Path(effect.path)
    if effect.fresh:
        path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb" if effect.fresh else "ab") as file:
        file.write(effect.text.encode(errors="replace"))


class Host:
    def __init__(self, core: Core, journal: Journal, terminal: Terminal, git: GitWorker, inbox: Inbox):
        self.core = core
        self.journal = journal
        self.terminal = terminal
        self.on_append: Callable[[], None] = lambda: None
        self._git = git
        self._inbox = inbox
        self._clock = _Clock()
        self._inputs: queue.SimpleQueue[msg.Input | BaseException] = queue.SimpleQueue()  # Safe in a signal handler.
        self._room = threading.Semaphore(_OUTPUTS_QUEUED_MAX)
        self._git_thread = ThreadPoolExecutor(1)
        self._children: dict[str, processes.Child] = {}
        self._replies: dict[str, Reply] = {}

    def emit(self, record: Event) -> None:
        """The only way into the journal and onto the screen, in that order: what was printed is on disk."""
        self.journal.append(record)
        self.terminal.offer(record)
        self.on_append()

    def post(self, message: msg.Input) -> None:
        """Hand an input to the loop, from any thread."""
        if isinstance(message, msg.Output):
            self._room.acquire()
        elif isinstance(message, msg.Interrupt):
            self._git.clones.repository.interrupted.set()
        self._inputs.put(message)

    def annotate(self, note: msg.Annotate, reply: Reply) -> None:
        self._replies[note.request_id] = reply
        self.post(note)

    def run(self, begin: Callable[[msg.Now], list[msg.Effect]]) -> None:
        """Drive the run to its end. However this returns or raises, no process of the run is left."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup keeps its meaning.
                signal.signal(number, lambda got, _: self.post(msg.Interrupt(signal.Signals(got).name)))
        leftovers.adopt_orphans()
        self._inbox.open()
        try:
            self._perform(begin(self._clock.now()))
            tick_at = time.monotonic() + TICK_S
            while not self.core.finished:
                if time.monotonic() >= tick_at:
                    tick_at = time.monotonic() + TICK_S
                    for request in self._inbox.take():
                        self.post(request)
                    self.post(msg.Tick())
                self._step(max(0.0, tick_at - time.monotonic()))
        finally:
            if not self.core.finished:
                self._git.clones.repository.interrupted.set()
            for child in self._children.values():
                child.stop()
            self._git_thread.shutdown(cancel_futures=not self.core.finished)
            processes.end_all()
            self._git.clones.close()

    def _step(self, wait_s: float) -> None:
        try:
            message = self._inputs.get(timeout=wait_s)
        except queue.Empty:
            return
        if isinstance(message, BaseException):
            raise message
        if isinstance(message, msg.Output):
            self._room.release()
        elif isinstance(message, msg.Exited):
            del self._children[message.task_id]
        self._perform(self.core.step(message, self._clock.now()))

    def _perform(self, effects: list[msg.Effect]) -> None:
        for effect in effects:
            match effect:
                case msg.Emit():
                    self.emit(effect.record)
                case msg.Write():
                    _write_file(effect)
                case msg.Spawn():
                    self._children[effect.task_id] = self._spawn(effect)
                case msg.Stop():
                    self._children[effect.task_id].stop()
                case msg.Answer() if effect.request_id in self._replies:
                    self._replies.pop(effect.request_id)(effect.outcome)
                case msg.Answer():
                    self._inbox.reply(effect.request_id, effect.outcome)
                case _:
                    self._git_thread.submit(self._do_git, effect)

    def _spawn(self, spawn: msg.Spawn) -> processes.Child:
        clone = self._git.clones.of(spawn.branch, spawn.user)

        def post(message: msg.Input) -> None:
            """In the child's own thread, so that a long copy holds up no other task."""
            with self._passing_on_errors():
                if spawn.kind == "setup" and isinstance(message, msg.Exited):
                    message = after_setup.finish_command(clone, message, self._git.environment.search_paths)
                self.post(message)

        variables = self._git.environment.variables_for(clone, is_agent=spawn.kind == "agent")
        return processes.Child(spawn, clone.path, variables, post)

    def _do_git(self, effect: msg.GitEffect) -> None:
        with self._passing_on_errors():
            self._git.perform(effect, self.post)

    @contextlib.contextmanager
    def _passing_on_errors(self) -> Iterator[None]:
        """One that is lost in another thread would leave the loop waiting for ever."""
        try:
            yield
        except Exception as error:
            self._inputs.put(error)
