"""What the sandbox adds to a case, beside the same case with `sandbox = false`.

With RELEASED_CANARY set to the `canary` command of another version, that one's cases are measured too.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.common import medians_ms, scratch
from benchmarks.simulator import python_beside

_ROUNDS = 30
_LOOP = "for n in $(seq $1); do claude -p go </dev/null 2>&1 || exit 1; git add -A; git commit -qm round; done\n"
_PROFILE = (
    'version = 1\nname = "loop"\nwork = "iterations"\nproject = "."\ncommand = ["sh", "loop.sh", "{{ calls }}"]\n'
)
# It runs one case for each line that it reads, in whichever version its Python has.
_RUNS_CASES = """import pathlib, sys, msgspec.structs
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.cases import load
from canary.spec.case import Case
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios
profile = load_profile(sys.argv[1])
if "off" in sys.argv:
    profile = msgspec.structs.replace(profile, file=msgspec.structs.replace(profile.file, sandbox=False))
case = Case(load(find_scenarios(["all-succeed"])[0]), profile, "pipe", "claude", 0)
with CaseRunner(pathlib.Path("out")) as runner:
    for _ in sys.stdin:
        print(runner.run(case).judged().verdict, flush=True)
"""


@contextlib.contextmanager
def cases(python: str, folder: Path, *args: str) -> Iterator[Callable[[], None]]:
    argv, pipe = [python, "-Pc", _RUNS_CASES, *args], subprocess.PIPE
    with subprocess.Popen(argv, cwd=folder, stdin=pipe, stdout=pipe, text=True) as process:

        def run_one() -> None:
            assert process.stdin
            assert process.stdout
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "pass\n"

        run_one()  # With it run the healthy twin and the copying of the project.
        yield run_one


def project_of(files: int, folder: Path) -> str:
    (project := folder / f"{files}-files").mkdir()
    for number in range(files):
        (project / f"{number}.txt").write_text(str(number))
    (project / "loop.sh").write_text(_LOOP)
    (project / "canary.toml").write_text(_PROFILE)
    return str(project / "canary.toml")


def main() -> None:
    released = os.environ.get("RELEASED_CANARY")
    with scratch() as folder:
        harnesses = {"runplan": "reference", "a small loop": "pocket-loop"}
        harnesses |= {f"a loop that commits, in {files} files": project_of(files, folder) for files in (20, 2000)}
        for name, harness in harnesses.items():
            with contextlib.ExitStack() as stack:
                ways = [cases(sys.executable, folder, harness), cases(sys.executable, folder, harness, "off")]
                ways += [cases(python_beside(released), folder, harness)] if released else []
                within, without, *other = medians_ms(_ROUNDS, *map(stack.enter_context, ways))
            beside = f", and {within / other[0]:.2f} times the other version's" if other else ""
            print(f"{name}: {within:.0f} ms, {within / without:.2f} times that with no sandbox{beside}")
