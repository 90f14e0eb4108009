"""Plays one drawn case in real git, and holds `runplan` to its rule. It shares no code with the harness.

    python -m support.the_rule FOLDER SEED

is for a case whose disk fills. It must be started in a mount namespace of its own.
"""

import contextlib
import json
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import psutil

from support.common import BIN, DEADLINE_S, until
from support.drawn_repository import DEEDS, RIVALS, SETUP, build, drawn
from support.project import Project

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


def has_agents(project):
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError, SystemError):
            variables = process.environ()
            if variables.get("FAKE") == str(project.fake) and variables.get("RUNPLAN_TASK_ID", "").startswith("t"):
                return True
    return False


def start_or_resume(project, **strike):
    (project.fake / "git-commands").write_text("0\n")
    journals = project.root.glob(".runplan/*/journal.jsonl")
    has_begun = any(b"\n" in journal.read_bytes() for journal in journals)
    if has_begun:
        return play(project, "resume", **strike)
    shutil.rmtree(project.root / ".runplan", ignore_errors=True)  # A run that died before its first record.
    return play(project, "run", "plan.jsonl", **strike)


def play_with_kills(project, kills):
    """Returns what the last start printed, or None if that was killed too."""
    for kill in kills:
        code, printed = start_or_resume(project, **kill)
        if code != KILLED:
            return printed
        until(lambda: not has_agents(project))  # A deed can be repeated only as a whole.
    return None


def users_own(project):
    """All of the user's that no run may change."""
    git_folder = project.root / ".git"
    refs = project.git("for-each-ref").splitlines()
    return {
        "status": project.git("--no-optional-locks", "status", "--porcelain", "--ignore-submodules=none"),
        "changes": (project.git("diff"), project.git("diff", "--cached")),
        "untracked": [path.read_bytes() for name in ("untracked.md", "build/*") for path in project.root.glob(name)],
        "refs": [ref for ref in refs if not ref.endswith("refs/heads/main") and "refs/heads/runplan/" not in ref],
        "stash": project.git("stash", "list"),
        "head": project.git("symbolic-ref", "HEAD"),
        "settings": [(git_folder / "config").read_text(), Path(project.env["HOME"], ".gitconfig").read_text()],
        "half done": [path.name for name in ("MERGE_*", "index.lock", "HEAD.lock") for path in git_folder.glob(name)],
    }


def files_of(project, commit):
    """By name, each file's blob."""
    entries = project.git("ls-tree", "-rz", commit).strip("\0").split("\0")
    return {name: facts for facts, name in (entry.split("\t") for entry in entries)}


def tasks_of(project, *args):
    return {task["id"]: task for task in json.loads(project.runplan("status", "--json", *args).stdout)["tasks"]}


def assert_a_fresh_clone_passes(project, case):
    fresh = project.fake / f"fresh-{len(list(project.fake.glob('fresh-*')))}"
    project.git("clone", "-q", "--shared", "--branch=main", ".", str(fresh))
    commands = [SETUP, "sh check.sh"] if "setup" in case.habits else ["sh check.sh"]
    subprocess.run(" && ".join(commands), shell=True, cwd=fresh, env=project.env, check=True)
    landed = project.git("log", "--name-only", "main").split()
    assert not {"made-by-setup", "litter.out", "by-reviewer.md"} & set(landed)


def assert_all_that_agents_wrote_is_reachable(project):
    """From a ref of the user's, as a copy in the run's folder, or in a clone that the run has named."""
    folders = [record["folder"] for record in project.records("work.kept") if record["folder"]]
    log = ("log", "--all", "--patch", "--root", "-m")
    texts = [project.git(*log)]
    texts += [project.git("-C", folder, *log, "--reflog") for folder in folders if Path(folder, ".git/HEAD").exists()]
    for folder in (project.run_folder / "ignored", *folders):
        texts += [path.read_text(errors="replace") for path in Path(folder).rglob("*") if path.is_file()]
    reachable = "\n".join(texts)
    lost = [words for words in (project.fake / "written").read_text().splitlines() if words not in reachable]
    assert not lost, lost


def assert_only_done_work_has_landed(project, case, tasks, start):
    done = [task for task in tasks if tasks[task]["status"] == "done"]
    expected = {f"{task}.txt" for task in done}
    for task in set(done) & set(case.deeds):
        expected |= {name.format(task) for name in DEEDS[case.deeds[task]].adds}
    before, now = files_of(project, start), files_of(project, "main")
    assert {name for name in before.keys() | now.keys() if before.get(name) != now.get(name)} == expected
    assert all((project.root / f"{task}.txt").read_text() for task in done)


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
    done = {case.deeds[task] for task in tasks if tasks[task]["status"] == "done"}
    rivals = {name for pair in RIVALS for name in pair} & set(case.deeds.values())
    assert done - rivals == {name for name in case.deeds.values() if DEEDS[name].lands} - rivals
    assert len(done & rivals) == len(rivals) // 2


def assert_runplans_commits_are_the_users(project, case, start):
    for commit in project.git("rev-list", f"{start}..main", "--not", "friendly").split():
        text = project.git("cat-file", "commit", commit)
        assert "Agent" not in text
        is_anothers = text.endswith(("\nown", "\nmeanwhile")) or "Merge branch" in text
        assert "signs" not in case.habits or is_anothers or "BEGIN PGP SIGNATURE" in text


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


def assert_the_rule(project, case, own):
    let_go_of(project.root / ".git/index.lock")
    assert_a_fresh_clone_passes(project, case)
    assert_all_that_agents_wrote_is_reachable(project)
    assert (now := users_own(project)) == own, now


def check(project, case):
    print(case)
    build(project, case)
    start, own = project.git("rev-parse", "main"), users_own(project)

    other_runs = str(project.fake / "other-runs")
    second = threading.Thread(target=play, args=(project, "run", "other.jsonl", "--dir", other_runs))
    if "second-run" in case.habits:
        second.start()
    printed = play_with_kills(project, [*case.kills, {}])
    other_tasks = {}
    if "second-run" in case.habits:
        second.join()
        other_tasks = tasks_of(project, "--dir", other_runs)
        assert case.key_is_locked or {task["status"] for task in other_tasks.values()} == {"done"}

    tasks = tasks_of(project)
    assert_the_rule(project, case, own)
    assert_only_done_work_has_landed(project, case, tasks | other_tasks, start)
    assert_other_work_can_be_had(project, tasks, printed)
    if case.key_is_locked:
        unlock_and_retry(project, tasks)
        tasks = tasks_of(project)
        assert_the_rule(project, case, own)
        assert_only_done_work_has_landed(project, case, tasks | other_tasks, start)
    assert_sound_work_has_landed(case, tasks)
    assert_runplans_commits_are_the_users(project, case, start)


def check_with_a_full_disk(folder, seed):
    """An agent or a check may fail for lack of room, so which tasks land is known only for the sound ones."""
    case, disk = drawn(seed), folder / "disk"
    print(case)
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], check=True)
    project = Project(folder, parent_of_root=disk)
    if seed % 2:  # The clones are on that disk too.
        project.env["XDG_STATE_HOME"] = str(disk)
    build(project, case)
    own, filler = users_own(project), disk / "filler"

    play_with_kills(project, case.kills)
    _, printed = start_or_resume(project, **case.full_disk, FILLER=str(filler))
    filler.unlink(missing_ok=True)
    if not case.kills and "still has a part of the landing" not in printed:
        assert users_own(project) == own

    start_or_resume(project)
    assert_the_rule(project, case, own)
    blocked = [task for task, outcome in tasks_of(project).items() if outcome["status"] == "blocked"]
    play(project, "resume", *(f"--retry={task}" for task in blocked))
    assert_the_rule(project, case, own)
    rivals = {name for pair in RIVALS for name in pair}
    sound = [task for task, name in case.deeds.items() if DEEDS[name].lands and name not in rivals]
    assert [task for task in sound if f"{task}.txt" not in files_of(project, "main")] == []


if __name__ == "__main__":
    check_with_a_full_disk(Path(sys.argv[1]), int(sys.argv[2]))
