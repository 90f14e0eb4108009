"""What the sandbox adds to a case, beside the same case with `sandbox = false`.

With RELEASED_CANARY set to the `canary` command of another version, a run of one case is compared with that one's.
"""

import functools
from pathlib import Path

from msgspec.structs import replace

from benchmarks.common import beside_the_other_version, case_of, medians_ms, scratch
from canary.execution.one_case.case_runner import CaseRunner
from canary.spec import Case

_ROUNDS = 30
_LOOP = "for n in $(seq $1); do claude -p go </dev/null 2>&1 || exit 1; git add -A; git commit -qm round; done\n"
_PROFILE = (
    'version = 1\nname = "loop"\nwork = "iterations"\nproject = "."\ncommand = ["sh", "loop.sh", "{{ calls }}"]\n'
)


def run_one(runner: CaseRunner, case: Case) -> None:
    assert runner.run(case).judged().verdict == "pass"


def with_and_without_ms(case: Case, folder: Path) -> list[float]:
    unboxed = replace(case, profile=replace(case.profile, file=replace(case.profile.file, sandbox=False)))
    with CaseRunner(folder / "out") as one, CaseRunner(folder / "out") as other:
        ways = [functools.partial(run_one, one, case), functools.partial(run_one, other, unboxed)]
        for way in ways:
            way()  # With it run the calibration and the copying of the project.
        return medians_ms(_ROUNDS, *ways)


def project_of(files: int, folder: Path) -> str:
    (project := folder / f"{files}-files").mkdir()
    for number in range(files):
        (project / f"{number}.txt").write_text(str(number))
    (project / "loop.sh").write_text(_LOOP)
    (project / "canary.toml").write_text(_PROFILE)
    return str(project / "canary.toml")


def main() -> None:
    with scratch() as folder:
        harnesses = {"runplan": "reference", "a small loop": "pocket-loop"}
        harnesses |= {f"a loop that commits, in {files} files": project_of(files, folder) for files in (20, 2000)}
        for name, harness in harnesses.items():
            within, without = with_and_without_ms(case_of("all-succeed", harness), folder)
            print(f"{name}: {within:.0f} ms, {within / without:.2f} times that with no sandbox")
            beside_the_other_version(["run", "all-succeed", "--engine", harness, "--io", "pipe"], folder, rounds=7)
