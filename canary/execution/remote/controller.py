"""Sends a batch of jobs to other machines as a pytest run, shielded from the caller's pytest settings and plugins."""

import contextlib
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import psutil
import pytest

from canary.errors import CannotJudge, InputError
from canary.execution.jobs import Reply
from canary.execution.remote import worker
from canary.execution.remote.batch import WORKER_KEY, Batch
from canary.runner.processes.interpreter import use_utf8_in_xdist_workers


class _Controller:
    def __init__(self, batch: Batch, take: Callable[[Reply], bool]) -> None:
        self.replies = 0
        self.stopped = self.interrupted = False
        self.bad_input: str | None = None
        self.crashes: list[str] = []
        self._batch = batch
        self._take = take

    def pytest_configure(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[WORKER_KEY] = msgspec.json.encode(self._batch)
        worker.configure_worker(node, Path(self._batch.out))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error:
            self.crashes.append(f"the worker {node.gateway.spec} was lost: {error}")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.crashes.append(report.longreprtext)
        if not hasattr(report, "canary_reply"):
            return
        self.replies += 1
        reply = msgspec.json.decode(vars(report).pop("canary_reply"), type=Reply)
        reply = worker.unpack(reply, vars(report).pop("canary_bundles"), Path(self._batch.out))
        try:
            if reply.bad_input:
                raise InputError(reply.bad_input)
            goes_on = self._take(reply)
        except InputError as error:
            self.bad_input, goes_on = self.bad_input or str(error), False
        if not goes_on:
            self.stopped = True
            stop_early(self._config)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.pytest_runtest_logreport(report)

    def pytest_internalerror(self, excrepr: object, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.crashes.append(str(excrepr) if self.replies else excinfo.exconly())
        return True

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """A signal sent to our pid alone has not reached the workers, which would finish their jobs first."""
        if excinfo.type is KeyboardInterrupt:
            self.interrupted = True
            for child in psutil.Process().children():
                with contextlib.suppress(psutil.Error):
                    child.send_signal(signal.SIGINT)


def run_batch(batch: Batch, local_count: int, tx: tuple[str, ...], take: Callable[[Reply], bool]) -> bool:
    """Hands each reply to `take`, which says whether to go on. Returns whether the user interrupted it."""
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]
    use_utf8_in_xdist_workers()
    args = _pytest_args(min(local_count, len(batch.jobs)), tx)
    controller = _Controller(batch, take)
    try:
        code = pytest.main(args, [controller])
    except KeyboardInterrupt:
        return True
    if controller.bad_input:
        raise InputError(controller.bad_input)
    if controller.interrupted or (
        code == pytest.ExitCode.INTERRUPTED and not (controller.stopped or controller.crashes)
    ):
        return True
    if controller.crashes or (controller.replies < len(batch.jobs) and not controller.stopped):
        problem = "not all the work was done. Check each --tx, and that a fresh worker waits there."
        raise CannotJudge(problem, "".join(controller.crashes[:1]))
    return False


def _pytest_args(local_count: int, tx: tuple[str, ...]) -> list[str]:
    """All in flags, since a remote worker gets no environment; and each one word, or xdist would take it for a path."""
    args = [f"-c{os.devnull}", "--noconftest", "--assert=plain", "--capture=no", "--disable-plugin-autoload"]
    args.append("-pcanary.execution.remote.batch")
    args += [f"-pno:{name}" for name in ("terminal", "cacheprovider", "faulthandler", "tmpdir")]
    args += ["-pxdist.plugin", "--dist=load", "--maxschedchunk=1", "--max-worker-restart=0"]
    return [*args, *["--tx=popen"] * local_count, *(f"--tx={spec}" for spec in tx)]


def stop_early(config: pytest.Config) -> None:
    for name in ("session", "dsession"):
        if runner := config.pluginmanager.get_plugin(name):
            runner.shouldstop = "the rest is not worth running"
