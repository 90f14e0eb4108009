"""The engine's rule, over seeded real repositories, agents and kills.

When a run says that a task is done, its verified work and nothing else is on the branch, and the branch passes the
plan's checks. When it says anything else, the work can still be had, by the command that it prints. Either way, the
user's checkout is as they left it, but for what has landed.
"""

import json
import os
import shlex
import subprocess
import threading
from pathlib import Path

import pytest

from support.common import BIN, DEADLINE_S
from support.drawn_repository import DEEDS, HABITS, build, drawn

CHOSEN_SEEDS = [2, 30, 33, 45, 48, 51]
SEEDS = range(int(os.environ["GIT_SEEDS"])) if "GIT_SEEDS" in os.environ else CHOSEN_SEEDS
KILLED = -9


def play(project, *args, **env):
    """Run to the end, and be the user's other git, which lets go of its lock once a run waits for it."""
    lock = project.root / ".git/index.lock"
    options = {"cwd": project.root, "env": project.env | env, "encoding": "utf-8"}
    with subprocess.Popen([BIN / "runplan", *args], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as run:
        watchdog = threading.Timer(3 * DEADLINE_S, run.terminate)
        watchdog.start()
        printed = ""
        for line in run.stdout:
            printed += line
            if "to let go of" in line:
                let_go_of(lock)
        watchdog.cancel()
    print(printed)
    assert "Traceback" not in printed
    return run.returncode, printed


def let_go_of(lock):
    try:
        if lock.read_bytes() == b"user\n":
            lock.unlink()
    except FileNotFoundError:
        pass


def play_with_kills(project, kills):
    """Returns what the last start printed."""
    command = ["run", "plan.jsonl"]
    for kill in [*kills, {}]:
        (project.fake / "git-commands").write_text("")
        code, printed = play(project, *command, **kill)
        if code != KILLED:
            return printed
        if any(journal.stat().st_size for journal in project.root.glob(".runplan/*/journal.jsonl")):
            command = ["resume"]
    raise AssertionError("the last start was killed too")


def users_own(project):
    """All of the checkout that no landing may change."""
    status = project.git("--no-optional-locks", "status", "--porcelain", "--ignore-submodules=none")
    return {
        "status": status,
        "changes": (project.git("diff"), project.git("diff", "--cached")),
        "refs": project.git("rev-parse", "friendly", "hostile", "private"),
        "stash": project.git("stash", "list"),
        "head": project.git("symbolic-ref", "HEAD"),
        "config": (project.root / ".git/config").read_text(),
        "half done": [path.name for path in (project.root / ".git").glob("MERGE_*")],
    }


def files_of(project, commit):
    """By name, each file's blob."""
    entries = project.git("ls-tree", "-rz", commit).strip("\0").split("\0")
    return {name: facts for facts, name in (entry.split("\t") for entry in entries)}


def tasks_of(project, *args):
    return {task["id"]: task for task in json.loads(project.runplan("status", "--json", *args).stdout)["tasks"]}


def assert_only_done_work_has_landed(project, case, tasks, start):
    done = [task for task in tasks if tasks[task]["status"] == "done"]
    expected = {f"{task}.txt" for task in done}
    for task in set(done) & set(case.deeds):
        expected |= {name.format(task) for name in DEEDS[case.deeds[task]].adds}
    before, now = files_of(project, start), files_of(project, "main")
    assert {name for name in before.keys() | now.keys() if before.get(name) != now.get(name)} == expected
    assert all((project.root / f"{task}.txt").read_text() for task in done)
    assert not {"left.md", "right.md"} <= now.keys()
    assert "made-by-setup" not in project.git("log", "--name-only", "main")


def assert_other_work_can_be_had(project, tasks, printed):
    for task in (task for task in tasks if tasks[task]["status"] != "done"):
        commands = [shlex.split(step["command"]) for step in tasks[task]["next_actions"] if step["command"]]
        (command,) = [words for words in commands if words[0] in ("git", "cd")]
        if command[0] == "git":
            assert f"{task}.txt" in files_of(project, command[2])
            assert not {"litter.out", "by-reviewer.md", "made-by-setup"} & files_of(project, command[2]).keys()
        else:
            assert Path(command[-1], f"{task}.txt").exists()
        assert printed is None or shlex.join(command) in printed


def assert_sound_work_has_landed(case, tasks):
    done = {task for task in tasks if tasks[task]["status"] == "done"}
    rivals = {task for task, name in case.deeds.items() if name in ("left", "right")}
    assert done - rivals == {task for task, name in case.deeds.items() if DEEDS[name].lands} - rivals
    assert len(done & rivals) == len(rivals) // 2


def assert_runplans_commits_are_signed(project, start):
    for commit in project.git("rev-list", f"{start}..main", "--not", "friendly").split():
        text = project.git("cat-file", "commit", commit)
        assert "BEGIN PGP SIGNATURE" in text or text.endswith(("\nown", "\nmeanwhile")) or "Merge branch" in text


def unlock_and_retry(project, tasks):
    """Work that only the signer held up lands with no coder, unless a check now finds fault with it."""
    (project.fake / "key-locked").unlink()
    held_up = [task for task in tasks if tasks[task]["failureClass"] == "land-failed"]
    since = len(project.records())
    play(project, "resume", *(f"--retry={task}" for task in held_up))
    for task in held_up:
        kinds = [(r["kind"], r.get("phase")) for r in project.records()[since:] if r.get("taskId") == task]
        if ("attempt.started", "coder") in kinds:
            assert "decision" in [kind for kind, _ in kinds[: kinds.index(("attempt.started", "coder"))]]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_rule_holds(project, seed):
    case = drawn(seed)
    print(case)
    build(project, case)
    start, own = project.git("rev-parse", "main"), users_own(project)

    other_runs = str(project.fake / "other-runs")
    second = threading.Thread(target=play, args=(project, "run", "other.jsonl", "--dir", other_runs))
    if "second-run" in case.habits:
        second.start()
    printed = play_with_kills(project, case.kills)
    other_tasks = {}
    if "second-run" in case.habits:
        second.join()
        other_tasks = tasks_of(project, "--dir", other_runs)
        assert case.key_is_locked or {task["status"] for task in other_tasks.values()} == {"done"}
    let_go_of(project.root / ".git/index.lock")

    tasks = tasks_of(project)
    assert_only_done_work_has_landed(project, case, tasks | other_tasks, start)
    assert_other_work_can_be_had(project, tasks, printed)
    assert users_own(project) == own
    if case.key_is_locked:
        unlock_and_retry(project, tasks)
        let_go_of(project.root / ".git/index.lock")
        tasks = tasks_of(project)
        assert_only_done_work_has_landed(project, case, tasks | other_tasks, start)
        assert users_own(project) == own
    assert_sound_work_has_landed(case, tasks)
    if "signs" in case.habits:
        assert_runplans_commits_are_signed(project, start)


def test_the_chosen_seeds_have_every_habit_every_deed_and_both_kinds_of_kill():
    cases = [drawn(seed) for seed in CHOSEN_SEEDS]
    assert {habit for case in cases for habit in case.habits} == set(HABITS)
    assert {name for case in cases for name in case.deeds.values()} == set(DEEDS)
    assert {kill["KILL"] for case in cases for kill in case.kills} == {"before", "after"}
    assert any(case.key_is_locked for case in cases)
