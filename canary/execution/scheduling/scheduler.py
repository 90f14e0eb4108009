"""Runs cases on this machine alone. A thread waits for each, and all share one helper process and one set of twins."""

import queue
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from canary.errors import CannotJudge, InputError
from canary.execution.helpers.fork_server import Answer
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.outcome import CaseOutcome, RunOptions
from canary.execution.scheduling.admission import MEASURE_EVERY_S, RUNS_MAX, Admission
from canary.execution.scheduling.machine import Machine
from canary.execution.scheduling.signals import stop_on_signals
from canary.spec.case import Case

_TWIN_RANK = -1  # Many cases wait for a twin, so it goes before them all.


def run_locally(
    cases: list[Case], options: RunOptions, out: Path, at_once: int | None, take: Callable[[CaseOutcome], bool]
) -> bool:
    """Starts the cases in their order, `at_once` at a time or, with None, as many as the cores have room for.

    Hands each outcome to `take`, which says whether to go on. Returns whether the user interrupted it.
    """
    stop_on_signals()
    stopped, admission = threading.Event(), Admission(Machine())
    ranks = {_name(case): rank for rank, case in enumerate(cases)}

    def in_its_turn(case: Case, call: Callable[[], Answer]) -> Answer:
        if stopped.is_set():
            raise KeyboardInterrupt
        if at_once is not None:
            return call()
        with admission.turn(ranks.get(_name(case), _TWIN_RANK)) as turn:
            answer = call()
            turn.cpu_s = answer.cpu_s
            return answer

    ended: queue.SimpleQueue[Future[CaseOutcome]] = queue.SimpleQueue()
    threads = ThreadPoolExecutor(RUNS_MAX if at_once is None else max(at_once, 1))
    with CaseRunner(out, lambda: not stopped.is_set()) as runner:
        runner.scheduler = in_its_turn
        try:
            for case in cases:
                threads.submit(runner.run, case, options).add_done_callback(ended.put)
            _gather(ended, len(cases), admission, take)
        except KeyboardInterrupt:
            return True
        finally:
            stopped.set()
            admission.close()
            threads.shutdown(cancel_futures=True)
    return False


def _name(case: Case) -> tuple[str, ...]:
    """A control has the name of its case, and a twin that of none."""
    return case.scenario.path, case.profile.given_as, case.io, case.agent


def _gather(
    ended: queue.SimpleQueue[Future[CaseOutcome]], count: int, admission: Admission, take: Callable[[CaseOutcome], bool]
) -> None:
    crashes: list[BaseException] = []
    measure_at = time.monotonic() + MEASURE_EVERY_S
    while count:
        if time.monotonic() >= measure_at:
            admission.start_what_fits()
            measure_at = time.monotonic() + MEASURE_EVERY_S
        try:
            future = ended.get(timeout=max(0, measure_at - time.monotonic()))
        except queue.Empty:
            continue
        count -= 1
        error = future.exception()
        if isinstance(error, InputError):
            raise error
        if error:
            crashes.append(error)  # The other cases can still be judged.
        elif not take(future.result()):
            break
    if crashes:
        cause = "".join(traceback.format_exception(crashes[0]))
        raise CannotJudge("not all the work was done. It is a fault of our own.", cause)
