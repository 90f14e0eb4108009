"""The one scheduler of all work on this machine: cases, seeds, shrinking, and the trials of `canary init`.

A piece of work is a function that runs cases. A thread waits for each, and all share one case runner.
"""

import contextlib
import itertools
import queue
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from canary.errors import CannotJudge, InputError
from canary.execution.calibration import Calibrations
from canary.execution.helpers.fork_server import Answer
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.scheduling.admission import RUNS_MAX, Admission
from canary.execution.scheduling.machine import Machine

T = TypeVar("T")


class Scheduler:
    """Starts work in its order, `at_once` pieces at a time or, with None, as many as the cores have room for."""

    def __init__(self, out: Path, at_once: int | None, calibrations: Calibrations | None = None) -> None:
        self.runner = CaseRunner(out, self._is_wanted, self._in_its_turn, calibrations)
        self._admission = Admission(Machine()) if at_once is None else None
        self._at_once = at_once or RUNS_MAX
        self._threads = ThreadPoolExecutor(self._at_once)
        self._ranks = itertools.count()
        self._this_piece = threading.local()

    def go_on_with(self, at_once: int) -> None:
        """Waits for what has started."""
        self._threads.shutdown()
        self._at_once, self._threads = at_once, ThreadPoolExecutor(at_once)

    def run(self, waiting: Callable[[], Iterator[Callable[[], T]]], take: Callable[[T], bool]) -> None:
        """Hands each result to `take` as it comes, which says whether to go on. If not, what still runs is stopped.

        `waiting` gives the pieces that have not been drawn yet. One is drawn only when a thread is free for it.
        """
        ended: queue.SimpleQueue[Future[T]] = queue.SimpleQueue()
        running, crash = 0, None
        with self._starting() as start:
            while True:
                for piece in itertools.islice(waiting(), self._at_once - running):
                    start(piece).add_done_callback(ended.put)
                    running += 1
                if not running:
                    break
                future, running = ended.get(), running - 1
                error = future.exception()
                if isinstance(error, InputError):
                    raise error
                if error:
                    crash = crash or error  # The rest can still be done.
                elif not take(future.result()):
                    break
        if crash:
            cause = "".join(traceback.format_exception(crash))
            raise CannotJudge("not all the work was done. It is a fault of our own.", cause)

    @contextlib.contextmanager
    def in_order(self, work: Iterable[Callable[[], T]]) -> Iterator[Iterator[T]]:
        """The results. Later pieces start ahead of their turn, and those that nobody has asked for are stopped."""
        with self._starting() as start:
            futures = [start(piece) for piece in work]
            yield (future.result() for future in futures)

    @contextlib.contextmanager
    def _starting(self) -> Iterator[Callable[[Callable[[], T]], Future[T]]]:
        """What is started inside is stopped at the end."""
        is_needless = threading.Event()

        def do(piece: Callable[[], T], rank: int) -> T:
            self._this_piece.rank, self._this_piece.is_needless = rank, is_needless
            return piece()

        try:
            yield lambda piece: self._threads.submit(do, piece, next(self._ranks))
        finally:
            is_needless.set()

    def _is_wanted(self) -> bool:
        return not self._this_piece.is_needless.is_set()

    def _in_its_turn(self, call: Callable[[], Answer]) -> Answer:
        if not self._is_wanted():
            raise KeyboardInterrupt
        if self._admission is None:
            return call()
        with self._admission.turn(self._this_piece.rank) as turn:
            answer = call()
            turn.cpu_s = answer.cpu_s
            return answer

    def close(self) -> None:
        with self.runner:
            if self._admission:
                self._admission.close()
            self._threads.shutdown(cancel_futures=True)
