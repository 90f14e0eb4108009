"""Runs the catalogue and the self-test again and again, eight cases at once, while a spinning process loads each core.

Exits 1 if either is ever red, a verdict differs between rounds, or a process or a temporary file outlives a round.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.common import CANARY

ROUNDS = int(os.environ.get("FLAKE_ROUNDS", 20))


@contextmanager
def busy_cores() -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(spinner.kill)
        yield


def processes_of(temporary: Path, earlier: set[int]) -> list[str]:
    """All that a round starts has its TMPDIR, or a HOME or working directory below that."""
    new = (each for each in psutil.process_iter() if each.pid not in earlier)
    found = []
    for each in new:
        with suppress(psutil.Error):
            places = (each.cwd(), *(each.environ().get(name, "") for name in ("TMPDIR", "HOME")))
            if any(str(temporary) in place for place in places):
                found.append(f"process {each.pid}: {each.cmdline()}")
    return found


def one_round(folder: Path) -> tuple[dict[str, str], list[str]]:
    """The verdict of each check of each case, and what went wrong."""
    (temporary := folder / "tmp").mkdir()
    report, earlier = folder / "report.json", set(psutil.pids())
    problems = []
    for command in (["run", "--json", str(report)], ["selftest"]):
        argv, env = [*CANARY, *command, "-n", "8"], os.environ | {"TMPDIR": str(temporary)}
        if (done := subprocess.run(argv, env=env, capture_output=True, text=True)).returncode:
            problems.append(f"{command[0]} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        problems += [*processes_of(temporary, earlier), *(f"file {path.name}" for path in temporary.iterdir())]
    results = json.loads(report.read_text())["results"] if report.exists() else []
    checks = ((case, each) for case in results for each in case["checks"])
    return {f"{each['check']} in {case['scenario']} [{case['io']}]": each["verdict"] for case, each in checks}, problems


def main() -> None:
    first: dict[str, str] = {}
    failed = 0
    with busy_cores():
        for number in range(1, ROUNDS + 1):
            began = time.monotonic()
            with tempfile.TemporaryDirectory() as folder:
                verdicts, problems = one_round(Path(folder))
            first = first or verdicts
            changed = sorted(name for name in first | verdicts if first.get(name) != verdicts.get(name))
            problems += [f"{name}: {first.get(name)}, then {verdicts.get(name)}" for name in changed]
            failed += bool(problems)
            print(f"round {number}: {len(verdicts)} verdicts in {time.monotonic() - began:.0f} s", flush=True)
            for problem in problems:
                print(f"  {problem}", flush=True)
    print(f"{ROUNDS - failed} of {ROUNDS} rounds were clean")
    if failed:
        sys.exit(1)
