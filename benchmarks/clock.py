"""What the clock costs: a hang until a limit of 30 minutes beside a healthy case, and a case that never waits."""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.common import case_of, medians_ms, scratch
from canary.execution.helpers.fork_server import Answer
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.outcome import RunOptions
from canary.spec import Case

ROUNDS = 15
HEALTHY = 'version = 1\nsentinel = false\n[[task]]\nid = "a"\n'
CLAUDE = ["claude", "-p", "go", "--output-format", "stream-json", "--verbose"]
HARNESSES = {
    "shell": ("sh", f"timeout 30m {' '.join(CLAUDE)} </dev/null && echo ok || {{ echo timed out; exit 1; }}"),
    "Python": (
        sys.executable,
        f"""import subprocess, sys
try:
    subprocess.run({CLAUDE}, stdin=subprocess.DEVNULL, timeout=1800)
except subprocess.TimeoutExpired:
    sys.exit("timed out")
print("ok")""",
    ),
    "Node with a spinner": (
        "node",
        f"""const [program, ...args] = {CLAUDE};
const spinner = setInterval(() => process.stderr.write("\\r-"), 80);
require("child_process").spawn(program, args, {{ stdio: ["ignore", 1, 2], timeout: 1800e3 }}).on("exit", (code) => {{
  console.log(code === 0 ? "ok" : "timed out");
  process.exit(code === 0 ? 0 : 1);
}});""",
    ),
}


def profile_in(folder: Path, program: str, source: str) -> str:
    (folder / "harness").write_text(source)
    command = [program, str(folder / "harness")]
    (folder / "p.toml").write_text(f'version = 1\nname = "h"\nwork = "iterations"\ncommand = {command}\n')
    return str(folder / "p.toml")


def main() -> None:
    found = {name: shutil.which(program) for name, (program, _) in HARNESSES.items()}
    cpu_s: list[float] = []

    def counted(call: Callable[[], Answer]) -> Answer:
        answer = call()
        cpu_s.append(answer.cpu_s)
        return answer

    with scratch() as folder, CaseRunner(folder / "out", in_its_turn=counted) as runner:
        (folder / "healthy.toml").write_text(HEALTHY)

        def run(case: Case) -> None:
            assert runner.run(case, RunOptions(bundle=False)).result

        def cpu_ratio(case: Case) -> float:
            totals = [0.0, 0.0]
            for number in range(2 * ROUNDS + 2):
                run(case.on_real_clock() if number % 2 else case)
                totals[number % 2] += cpu_s[-1] if number > 1 else 0
            return totals[0] / totals[1]

        for name, program in found.items():
            if program:
                profile = profile_in(folder, program, HARNESSES[name][1])
                healthy, hangs = case_of(str(folder / "healthy.toml"), profile), case_of("hang-past-limit", profile)
                run(healthy)
                hang_ms, healthy_ms = medians_ms(ROUNDS, partial(run, hangs), partial(run, healthy))
                print(f"{name}: the hang takes {hang_ms:.0f} ms, {hang_ms / healthy_ms:.1f} times a healthy case")
                print(f"  a healthy case takes {cpu_ratio(healthy):.2f} times the CPU that it takes on the real clock")
        print(f"runplan, all-succeed: {cpu_ratio(case_of('all-succeed')):.2f} times that CPU")
