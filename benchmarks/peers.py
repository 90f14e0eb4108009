"""From an agent's failure to its cause on screen: `runplan`, and the public harnesses that show a cause."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.common import case_of, scratch
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.outcome import RunOptions
from canary.history import task_truths

PINS = {"reference": None, "ralphy": "ralphy==4.0.1", "ralph-orchestrator": "ralph-orchestrator==1.2.3"}
RUNS = 5


def install(folder: Path, pin: str) -> str:
    """A fresh install, without the real CLI that an SDK brings."""
    uv = Path(sys.executable).with_name("uv")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, folder], check=True)
    subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "--python", folder, pin], check=True)
    for real_cli in folder.glob("lib/*/site-packages/claude_agent_sdk/_bundled/claude"):
        real_cli.unlink()
    return str(folder / "bin")


def main() -> None:
    for harness, pin in PINS.items():
        with scratch() as folder, CaseRunner(folder) as runner:
            os.environ["PATH"] += f":{install(folder / 'env', pin)}" if pin else ""
            delays_ms = []
            for _ in range(RUNS):
                history = runner.run(
                    case_of("cause-on-stderr", harness), RunOptions(history=True, bundle=False)
                ).history
                assert history
                assert history.seen.last_snapshot
                if not history.given.isolated:
                    print("not measured: other people's programs run only with no network")
                    return
                truth = task_truths(history)["launch"]
                line, ended = (
                    history.seen.last_snapshot.flat.find(truth.task.cause, truth.calls[0].started),
                    truth.calls[0].ended,
                )
                assert line
                assert ended
                delays_ms.append(line.at.at_ms - ended.at_ms)
        print(
            f"{harness}: median {statistics.median(delays_ms)} ms, from {min(delays_ms)} to {max(delays_ms)}, of {RUNS}"
        )
