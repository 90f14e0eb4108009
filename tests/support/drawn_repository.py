"""From a seed: a real repository with its user's habits, agents that do things to it, kills, and a disk that fills."""

import random
import shutil
from typing import NamedTuple

from support.repositories import MERGE, OWN_COMMIT, add_branches, add_submodule, sign_commits, write_program


class Deed(NamedTuple):
    """What an agent does. Its harness may be killed, and it is then run again, so each can be repeated."""

    script: str
    lands: bool = True
    adds: tuple[str, ...] = ()  # Beside `<task>.txt`. `{}` is the task's id.
    needs: str | None = None  # A habit.


# `write FILE` puts words there that nobody else writes, and notes them: they must never be lost.
# `use FILE` makes the plan's check depend on that file. The work is large, so that a write of it can be cut short.
VERBS = """T=$RUNPLAN_TASK_ID
work() { { echo "$RUNPLAN_ATTEMPT_ID"; yes "work of $T" | head -n 3000; } > $T.txt; }
write() { mkdir -p "$(dirname "$1")"; echo "$T wrote $1" > "$1" && echo "$T wrote $1" >> "$FAKE/written"; }
use() { echo "$1" > $T.uses; }
"""
CHANGES_SETTINGS = """git config user.name Agent; git config --global user.email agent@localhost
git config core.fileMode false; git config commit.gpgsign false; git branch -D private; git tag agents-$T
git branch -f friendly hostile; git reflog expire --expire=now --all; git gc -q --prune=now"""

DEEDS = {
    "plain": Deed("work"),
    "commits": Deed(f"work; {OWN_COMMIT}"),
    "own-branch": Deed(f"git checkout -qB feature; work; {OWN_COMMIT}"),
    "commits-on-main": Deed(f"git checkout -q main; work; {OWN_COMMIT}"),
    "detaches": Deed("git checkout -q --detach; work"),
    "merges": Deed(f"{MERGE} friendly; work", adds=("friendly.md",)),
    "leaves-a-lock": Deed('work; touch "$(git rev-parse --git-dir)/index.lock"'),
    "removes-its-git-folder": Deed("rm -rf .git; work"),
    "nested-folder": Deed('work; write "é $T/a b"', adds=("é {}/a b",)),
    "fails-its-check-once": Deed('work; if [ "$nth" = 1 ]; then : > $T.txt; fi'),
    "changes-settings": Deed(f"{CHANGES_SETTINGS}; work"),
    "excludes-its-file": Deed("echo $T.own >> .git/info/exclude; write $T.own; work", adds=("{}.own",)),
    "uses-the-stash": Deed("git stash; git stash pop; git stash drop; git stash clear; work"),
    "leaves-all-in-its-stash": Deed("work; git stash -u"),
    "leaves-all-on-a-branch": Deed(f"git checkout -qB side; work; {OWN_COMMIT}; git checkout -q -"),
    "leaves-all-on-a-detached-head": Deed(f"git checkout -q --detach; work; {OWN_COMMIT}; git checkout -q -"),
    "ends-with-a-look-at-main": Deed(f"git checkout -qB side; work; {OWN_COMMIT}; git checkout -q main"),
    "works-in-a-worktree-inside": Deed("git worktree add -q --detach .inner/$T; (cd .inner/$T; work)"),
    "leaves-some-in-its-stash": Deed("write $T.stashed; git stash -u; work"),
    "leaves-some-on-a-detached-head": Deed(
        f"git checkout -q --detach; write $T.side; {OWN_COMMIT}; git checkout -q -; work"
    ),
    "writes-an-ignored-file": Deed("write lib/$T.notes; work"),
    "adds-an-ignored-file": Deed(
        "write lib/$T.src; git add -f lib/$T.src; use lib/$T.src; work", adds=("lib/{}.src", "{}.uses")
    ),
    "writes-among-what-setup-made": Deed("write deps/$T.patch; work", needs="setup"),
    "uses-an-ignored-file": Deed("write lib/$T.src; use lib/$T.src; work", lands=False),
    "uses-its-stale-build": Deed("mkdir -p build; touch build/$T.o; use build/$T.o; work", lands=False),
    "uses-what-verify-built": Deed("use build/by-verify; work", lands=False),
    "uses-the-users-build": Deed("use build/by-the-user; work", lands=False),
    "breaks-setup": Deed("rm version; work", lands=False, needs="setup"),
    "leaves-a-conflict": Deed(f"{MERGE} hostile; work", lands=False),
    "commits-a-conflict": Deed(f"{MERGE} hostile; work; {OWN_COMMIT}", lands=False),
    "stops-in-a-cherry-pick": Deed("git cherry-pick --strategy=recursive hostile; work", lands=False),
    "stops-in-a-rebase": Deed("git rebase hostile; work", lands=False),
    "takes-the-users-branch": Deed("git checkout -q --detach private; work", lands=False),
    "makes-a-repository": Deed("git init -q inner; write inner/x; work", lands=False),
    "resets-to-the-users-branch": Deed("git reset -q --hard private; work", lands=False),
    "gives-up": Deed("work; write $T.unfinished; gave_up=yes", lands=False),
    "edits-the-users-file": Deed("echo theirs >> dirty.md; work", lands=False, needs="dirty"),
    "edits-the-submodule": Deed("write vendor/answer; work", lands=False, needs="submodule"),
    "commits-in-the-submodule": Deed(
        f"write vendor/answer; (cd vendor; {OWN_COMMIT}); work", lands=False, needs="submodule"
    ),
    "left": Deed("touch left.md; work", adds=("left.md",)),
    "right": Deed("touch right.md; work", adds=("right.md",)),
    "upgrades": Deed("echo 2 > version; sh install.sh; work", adds=("version",), needs="setup"),
    "uses-the-old-version": Deed("use deps/1; work", adds=("{}.uses",), needs="setup"),
}
# Either of a pair passes the plan's check alone. Only one of them can be on the branch.
RIVALS = (("left", "right"), ("upgrades", "uses-the-old-version"))
HABITS = ("submodule", "hooks", "signs", "merge-options", "lock", "dirty", "setup", "second-run", "commits-meanwhile")

PROJECT_FILES = {
    ".gitignore": "lib/\nbuild/\ndeps/\n",
    "version": "1\n",
    "install.sh": "set -e; version=$(cat version); mkdir -p deps; touch deps/$version; echo secret > made-by-setup\n",
    "check.sh": """test ! -e litter.out && test ! -e left.md -o ! -e right.md || exit 1
for uses in *.uses; do [ ! -e "$uses" ] || test -e "$(cat "$uses")" || exit 1; done
""",
}
SETUP = "sh install.sh"
LITTER = "echo junk > litter.out; echo junk >> README.md; mkdir -p build; touch build/by-verify"

# `before`: the harness dies, and the command never runs. `after`: it dies when the command has run. `orphan`: the
# command outlives it. `cut`: both die as soon as git has written the first part of a large file.
KILLS = ("before", "after", "orphan", "cut")

# Stands before git on PATH, and strikes at the harness's nth command; with IN_A_LANDING, at the nth of its landings.
GIT = """#!/bin/sh
if [ -n "$STRIKE_AT" ] && [ -n "$RUNPLAN_GIT_OF_RUN" ] && [ -z "$IN_A_LANDING" -o -n "$RUNPLAN_LANDING" ]; then
    read -r count < "$FAKE/git-commands"; count=$((count + 1)); echo $count > "$FAKE/git-commands"
    if [ "$STRIKE" = cut ] && [ $count -ge "$STRIKE_AT" ]; then
        (ulimit -c 0; ulimit -f 8; exec {git} "$@"); code=$?
        [ $code -le 128 ] || [ "$(kill -l $code)" != XFSZ ] || kill -9 $PPID
        exit $code
    fi
    [ $count -ne "$STRIKE_AT" ] || case $STRIKE in
        before) kill -9 $PPID; exit 1;;
        after) {git} "$@" > /dev/null 2>&1; kill -9 $PPID; exit 1;;
        orphan) kill -9 $PPID;;
        fill) cat /dev/zero > "$FILLER" 2> /dev/null; truncate -s "-$ROOM_BYTES" "$FILLER";;
    esac
fi
exec {git} "$@"
"""
_COMMANDS_OF_A_TASK, _COMMANDS_OF_A_LANDING = 40, 6


class Drawn(NamedTuple):
    habits: set[str]
    deeds: dict[str, str]  # By task.
    key_is_locked: bool
    kills: list[dict[str, str]]  # Each is the environment of one start of the harness.
    full_disk: dict[str, str] | None  # The same, for the start that follows those.


def drawn(seed):
    draw = random.Random(seed)
    habits = {habit for habit in HABITS if draw.random() < 0.4}
    possible = [name for name, deed in DEEDS.items() if deed.needs in (None, *habits)]
    pairs = [pair for pair in RIVALS if pair[0] in possible]
    alone = [name for name in possible if not any(name in pair for pair in RIVALS)]
    names = draw.sample(alone, draw.randint(2, 4))
    if draw.random() < 0.3:
        names += draw.choice(pairs)
    kills = [_strike(draw, draw.choice(KILLS), len(names)) for _ in range(draw.choice((0, 1, 1, 2)))]
    deeds = {f"t{number}": name for number, name in enumerate(names)}
    if draw.random() < 0.2:
        full_disk = _strike(draw, "fill", len(names)) | {"ROOM_BYTES": str(4096 * draw.randint(0, 12))}
        return Drawn(habits - {"second-run", "lock"}, deeds, False, kills, full_disk)
    return Drawn(habits, deeds, "signs" in habits and draw.random() < 0.4, kills, None)


def _strike(draw, how, tasks):
    if draw.random() < 0.5:
        return {"STRIKE": how, "STRIKE_AT": str(draw.randint(1, _COMMANDS_OF_A_LANDING + tasks)), "IN_A_LANDING": "yes"}
    return {"STRIKE": how, "STRIKE_AT": str(draw.randint(3, _COMMANDS_OF_A_TASK * tasks))}


def build(project, case):
    project.commit(PROJECT_FILES)
    add_branches(project)
    (project.root / "build").mkdir()
    (project.root / "build/by-the-user").write_text("mine\n")
    (project.fake / "written").touch()
    if case.kills or case.full_disk:
        write_program(project.fake / "git", GIT.format(git=shutil.which("git")))
    if "submodule" in case.habits:
        add_submodule(project)
    if "dirty" in case.habits:
        _leave_work_uncommitted(project)
    if "signs" in case.habits:
        sign_commits(project)
    if "merge-options" in case.habits:
        options = {"merge.ff": "false", "merge.autoStash": "true", "merge.verifySignatures": "true"}
        options |= {"branch.main.mergeOptions": "--squash", "pull.twohead": "ours", "submodule.recurse": "true"}
        for key, value in options.items():
            project.git("config", key, value)
    if "hooks" in case.habits:
        for hook in ("pre-commit", "commit-msg", "pre-merge-commit", "post-merge", "post-checkout"):
            script = '#!/bin/sh\n[ -n "$RUNPLAN_RUN_ID" ] || { touch from-a-hook; exit 1; }\n'
            write_program(project.root / ".git/hooks" / hook, script)
    if case.key_is_locked:
        (project.fake / "key-locked").touch()
    _write_plans(project, case)


def _leave_work_uncommitted(project):
    (project.root / "dirty.md").write_text("stashed\n")
    project.git("stash", "-q")
    for name in ("dirty.md", "staged.md", "untracked.md"):
        (project.root / name).write_text("mine\n")
    project.git("add", "staged.md")


def _write_plans(project, case):
    def tasks(ids):
        needs = "test -s vendor/answer && " if "submodule" in case.habits else ""
        needs += "test -s made-by-setup && " if "setup" in case.habits else ""
        return [{"id": one, "verify": [f"{LITTER}; {needs}test -s {one}.txt"]} for one in ids]

    checks = [f"sh check.sh; passed=$?; {LITTER}; exit $passed"]
    settings = f'setup = "{SETUP}"' if "setup" in case.habits else ""
    project.plan(*tasks(["other1", "other2"]), checks=checks, settings=settings)
    (project.root / "plan.jsonl").rename(project.root / "other.jsonl")
    project.plan(*tasks(case.deeds), checks=checks)

    meanwhile = ""
    if "commits-meanwhile" in case.habits:
        meanwhile += 'git -C "$CHECKOUT" -c commit.gpgsign=false commit -q --only --allow-empty -m meanwhile; '
    if "lock" in case.habits:  # A git of the user's holds it until the run says that it waits.
        meanwhile += '(set -C; echo user > "$CHECKOUT/.git/index.lock") 2>/dev/null; '
    reply = "if [ -n \"$gave_up\" ]; then result false 'STATUS: failed no'; else succeed; fi"
    for task, name in case.deeds.items():
        project.agent(task, f"{VERBS}{{ {DEEDS[name].script}; }} > /dev/null 2>&1; {reply}")
        project.agent(task, f"{VERBS}write by-reviewer.md; {meanwhile}succeed", seat="review")
        meanwhile = ""
