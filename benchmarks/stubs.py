"""Measures what a stub and a case cost, in start-ups of a bare interpreter from the same run."""

import functools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from canary.cases import load, open_stubs
from canary.model.case import Case
from canary.model.profile_loader import load_profile
from canary.model.scenario_loader import find_scenarios
from canary.suite import Suite


def medians_ms(rounds: int, *jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that a busy moment slows them all."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            began = time.perf_counter()
            job()
            taken.append((time.perf_counter() - began) * 1000)
    return [statistics.median(taken) for taken in times]


def run(*argv: str | Path) -> Callable[[], object]:
    return lambda: subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)


def main() -> None:
    bare = run(sys.executable, "-c", "pass")
    with open_stubs("all-succeed", "iterations", None, None) as stubs:
        floor, stub = medians_ms(200, bare, run(stubs.bin / "claude", "--version"))
    print(f"a stub, from start to exit: {stub:.1f} ms, {stub / floor:.2f} times `python -c pass` ({floor:.1f} ms)")
    with tempfile.TemporaryDirectory() as out, Suite(Path(out)) as suite:
        for engine, name, expected in (
            ("reference", "cause-on-stderr", "pass"),
            ("reference", "quarantine-live", "pass"),
            ("missing-flush", "quarantine-live", "fail"),
        ):
            case = Case(load(find_scenarios([name])[0]), load_profile(engine), "pipe", "claude", 0)
            result = suite.run(case).result
            assert result
            assert result.verdict == expected
            floor, whole = medians_ms(15 if expected == "pass" else 3, bare, functools.partial(suite.run, case))
            grace = f"; its grace_s is {case.profile.file.grace_s:g}" * (expected == "fail")
            print(f"{name} on {engine}: {whole:.0f} ms, {whole / floor:.0f} start-ups{grace}")


if __name__ == "__main__":
    main()
