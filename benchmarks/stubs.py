"""What a stub and a case cost, against a bare interpreter and against the harness run alone."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import DONE, RUNPLAN, case_of, medians_ms, project, scratch
from canary.execution.cases import open_stubs
from canary.execution.one_case.case_runner import CaseRunner


def run(*argv: str | Path) -> Callable[[], object]:
    return lambda: subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)


def main() -> None:
    bare = run(sys.executable, "-c", "pass")
    with open_stubs("all-succeed", "iterations", None, None) as stubs:
        floor, stub = medians_ms(200, bare, run(stubs.bin / "claude", "--version"))
    print(f"a stub, from start to exit: {stub:.1f} ms, {stub / floor:.2f} times `python -c pass` ({floor:.1f} ms)")
    with scratch() as folder, CaseRunner(folder) as runner:
        for harness, name, expected in (
            ("reference", "cause-on-stderr", "pass"),
            ("reference", "quarantine-live", "pass"),
            ("missing-flush", "quarantine-live", "fail"),
        ):
            result = runner.run(case := case_of(name, harness)).result
            assert result
            assert result.verdict == expected
            floor, whole = medians_ms(15 if expected == "pass" else 2, bare, functools.partial(runner.run, case))
            grace = f"; its grace_s is {case.profile.file.grace_s:g}" if expected == "fail" else ""
            print(f"{name} on {harness}: {whole:.0f} ms, {whole / floor:.0f} start-ups{grace}")

        roots = [project(folder, DONE, 3) for _ in range(15)]
        for root in roots:
            os.unlink(root / "runplan.toml")  # As in a case: in parallel, and with reviews.

        def alone() -> None:
            subprocess.run([*RUNPLAN, "run", "plan.jsonl"], cwd=roots.pop(), stdout=subprocess.DEVNULL, check=True)

        floor, whole = medians_ms(len(roots), alone, functools.partial(runner.run, case_of("all-succeed")))
        print(f"a case of three tasks: {whole:.0f} ms, {whole / floor:.1f} times the harness alone ({floor:.0f} ms)")
