"""Runs the decisive scenario many times, at once, on the reference harness and on one that explains too late.

Exits 1 on a single false alarm or false pass.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.common import CANARY
from canary.spec.scenario_loader import find_scenarios

EXPECTED = {"reference": "pass", "block-only-in-recap": "fail: failure-block"}
RUNS, AT_ONCE = 200, "8"  # For each harness, half on a pty and half on a pipe.


def main() -> None:
    (scenario,) = find_scenarios(["quarantine-live"])
    wrong = 0
    with tempfile.TemporaryDirectory() as folder:
        for number in range(RUNS // 2):  # Tokens are drawn from the name, so each copy has its own.
            shutil.copy(scenario, Path(folder, f"run-{number}.toml"))
        for harness, expected in EXPECTED.items():
            began = time.monotonic()
            command = ["run", ".", "--engine", harness, "-n", AT_ONCE, "--json", "report.json"]
            subprocess.run([*CANARY, *command], cwd=folder, capture_output=True)
            verdicts: Counter[str] = Counter()
            for result in json.loads(Path(folder, "report.json").read_text())["results"]:
                own = (check for check in result["checks"] if not check["follows"])
                red = [check["check"] for check in own if check["verdict"] in ("fail", "unknown")]
                verdicts[": ".join([result["verdict"], *red])] += 1
            wrong += RUNS - verdicts[expected]
            print(f"{harness} at -n {AT_ONCE}: {dict(verdicts)} in {time.monotonic() - began:.0f} s", flush=True)
    if wrong:
        sys.exit(1)
