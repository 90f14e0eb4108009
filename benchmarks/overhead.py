"""What `runplan` adds to a task whose agents and checks take no time, beside making and removing one checkout.

With RELEASED_CANARY set to the `canary` command of another version, that one's `runplan` is measured too.
"""

import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.common import medians_ms, project, scratch

TASKS_MEASURED = 12  # Now and then a disk takes seconds longer to delete a checkout, so one task needs many rounds.
_FILES_OF_A_FOLDER = 50
_RESULT = """echo '{"type":"result","subtype":"success","result":"STATUS: done"}'"""
_AGENT = f"[ $RUNPLAN_SEAT = review ] || echo $RUNPLAN_ATTEMPT_ID > $RUNPLAN_TASK_ID; {_RESULT}"

# Files, tasks, and runplan.toml. Each task has a verify command, a check of the plan's and a review.
SITUATIONS = [
    (20_000, 1, ""),
    (20_000, 1, 'setup = "true"'),
    (20_000, 4, "jobs = 1"),
    (20_000, 4, ""),
    (20, 4, ""),
]


def repository(folder: Path, files: int) -> Path:
    root = project(folder, _AGENT, 0)
    for number in range(files):
        path = root / f"src/{number // _FILES_OF_A_FOLDER}/{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line of file {number}\n" * 100)
    commit = "git add src && git -c user.name=b -c user.email=b@b -c gc.auto=0 commit -qm 1 && git gc -q"
    subprocess.run(commit, shell=True, cwd=root, check=True)
    return root


def run(argv: list[str], root: Path) -> None:
    subprocess.run(argv, cwd=root, check=True, stdout=subprocess.DEVNULL)


def check_out_once(root: Path) -> None:
    run(["git", "clone", "-q", "--shared", ".", "../floor"], root)
    shutil.rmtree(root.parent / "floor")


def measure(root: Path, files: int, tasks: int, settings: str, commands: list[str]) -> None:
    records = [{"type": "task", "id": f"t{number}", "desc": "x", "verify": ["true"]} for number in range(tasks)]
    (root / "plan.jsonl").write_text("\n".join(map(json.dumps, [{"type": "meta", "checks": ["true"]}, *records])))
    (root / "runplan.toml").write_text(settings)
    runs = [functools.partial(run, [command, "run", "plan.jsonl"], root) for command in commands]
    starts = [functools.partial(run, [command, "--version"], root) for command in commands]
    floor_ms, *times_ms = medians_ms(TASKS_MEASURED // tasks, functools.partial(check_out_once, root), *runs, *starts)
    pairs = zip(times_ms[: len(runs)], times_ms[len(runs) :], strict=True)
    ours_ms, *released_ms = [(whole_ms - start_ms) / tasks for whole_ms, start_ms in pairs]
    beside = "".join(f"; {ours_ms / other_ms:.2f} times the released {other_ms:.0f} ms" for other_ms in released_ms)
    situation = f"{files} files, {tasks} tasks, {settings or 'default settings'}"
    print(f"{situation}: {ours_ms:.0f} ms a task, {ours_ms / floor_ms:.2f} times a checkout{beside}", flush=True)


def main() -> None:
    commands = [str(Path(sys.executable).with_name("runplan"))]
    if released := os.environ.get("RELEASED_CANARY"):
        commands.append(str(Path(released).with_name("runplan")))
    with scratch() as folder:
        roots = {files: repository(folder, files) for files in {files for files, _, _ in SITUATIONS}}
        for files, tasks, settings in SITUATIONS:
            measure(roots[files], files, tasks, settings, commands)
