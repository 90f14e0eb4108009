"""The pytest plugin under `--tx`: a list of jobs as items, which xdist spreads over its workers.

The jobs travel with the worker's start, so a worker on another machine needs none of the controller's files.
"""

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from canary.errors import InputError
from canary.execution.jobs import Grade, Job, Reply, Source
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.remote.worker import BundleTransfer
from canary.execution.scheduling.workers import do_job
from canary.spec import Profile
from canary.spec.profile_loader import on_this_machine

WORKER_KEY = "canary_batch"


class Batch(msgspec.Struct, frozen=True):
    jobs: list[Job]
    out: str
    source: Source | None = None


class _Worker:
    def __init__(self, config: pytest.Config, batch: Batch) -> None:
        self.transfer = BundleTransfer(config, Path(batch.out))
        parent = os.getppid()
        is_child = not self.transfer.is_remote
        self._runner = CaseRunner(self.transfer.out, lambda: not is_child or os.getppid() == parent)
        self._source = batch.source
        config.add_cleanup(self.transfer.close)
        config.add_cleanup(self._runner.close)

    def do(self, job: Job) -> Reply:
        try:
            self.transfer.refuse_other_code()
            return self._do(job)
        except InputError as error:
            return Reply(bad_input=str(error))

    def _do(self, job: Job) -> Reply:
        if isinstance(job, Grade):
            job = replace(job, case=replace(job.case, profile=self._here(job.case.profile)))
        source = self._source and replace(self._source, profile=self._here(self._source.profile))
        return do_job(job, source, self._runner)

    def _here(self, profile: Profile) -> Profile:
        return on_this_machine(profile) if self.transfer.is_remote else profile


class _Item(pytest.Item):
    def __init__(self, *, job: Job, worker: _Worker, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._job = job
        self._worker = worker
        self.carried: dict[str, str] = {}

    def runtest(self) -> None:
        reply, transfer = msgspec.json.encode(self._worker.do(self._job)), self._worker.transfer
        self.carried = {
            "canary_reply": transfer.with_controller_paths(reply).decode(),
            "canary_bundles": transfer.pack(),
        }


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> pytest.CollectReport:
    config = collector.config
    batch = msgspec.json.decode(vars(config)["workerinput"][WORKER_KEY], type=Batch)
    worker = _Worker(config, batch)
    items = [_Item.from_parent(collector, name=str(n), job=job, worker=worker) for n, job in enumerate(batch.jobs)]
    return pytest.CollectReport(collector.nodeid, "passed", None, list(items))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: _Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    vars(report).update(item.carried)  # As text, which xdist carries from a worker to the controller.
    item.carried = {}
    return report
