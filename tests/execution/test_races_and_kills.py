"""Nothing of the user's is lost, and nothing of ours is left, in a race or a kill."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from canary.execution.bundles import writer
from canary.execution.commands.collector import ResultCollector
from canary.execution.one_case.outcome import CaseOutcome
from canary.findings.result import CheckResult, Result, Severity, Verdict, Violation
from support.common import BIN, DEADLINE_S, until
from support.folders import contents_of, write_files


def red_result(scenario, **more):
    finding = CheckResult.of("finishes", "", [Violation(code="harness-hung", severity=Severity.HIGH, message="")])
    return Result(scenario=scenario, io="pipe", agent="claude", verdict=Verdict.FAIL, checks=[finding], **more)


def test_runs_that_update_one_baseline_at_once_lose_no_entry(tmp_path):
    names = [f"s{number:02}" for number in range(16)]
    collectors = [ResultCollector("loop", tmp_path / "new/b.json", updates_baseline=True) for _ in names]
    for name, collector in zip(names, collectors, strict=True):
        collector.take(CaseOutcome(red_result(name)))
    with ThreadPoolExecutor(len(names)) as threads:
        list(threads.map(lambda collector: collector.finish({}), collectors))
    assert [entry["scenario"] for entry in json.loads((tmp_path / "new/b.json").read_text())["findings"]] == names
    assert os.listdir(tmp_path / "new") == ["b.json"]


def test_runs_that_keep_the_same_bundle_at_once_leave_one_whole(tmp_path):
    folders = [write_files(tmp_path / f"{run}/b", dict.fromkeys("abcdef", str(run))) for run in range(8)]
    with ThreadPoolExecutor(len(folders)) as threads:
        moved = list(threads.map(lambda one: writer.move(red_result("s", bundle=str(one)), tmp_path / "o"), folders))
    files = contents_of(tmp_path / "o")
    assert ({result.bundle for result in moved}, len(files), len(set(files.values()))) == (
        {str(tmp_path / "o/b")},
        6,
        1,
    )


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_init_leaves_no_temporary_folder_when_it_is_killed(tmp_path, tmp_path_factory, number):
    temp = tmp_path_factory.mktemp("t")
    write_files(tmp_path, {"loop": "#!/bin/sh\ntouch started; exec sleep 600\n"})
    with subprocess.Popen(
        [BIN / "canary", "init", "--", "./loop"], cwd=tmp_path, env={**os.environ, "TMPDIR": str(temp)}
    ) as init:
        until(lambda: list(temp.glob("*/work/started")))
        init.send_signal(number)
        init.wait(DEADLINE_S)
    until(lambda: not os.listdir(temp))
    assert os.listdir(tmp_path) == ["loop"]
