"""From a seed: a real repository with its user's habits, agents that do things to it, and kills of the engine."""

import random
import shutil
from typing import NamedTuple


class Deed(NamedTuple):
    """What an agent does beside writing `<task>.txt`. It may be killed and run again, so each can be repeated."""

    script: str
    lands: bool = True
    adds: tuple[str, ...] = ()  # `{}` is the task's id.


OWN_COMMIT = "git add -A; git -c commit.gpgsign=false commit -qm own"
MERGE = "git -c commit.gpgsign=false merge --ff --no-edit --no-autostash --no-verify-signatures -s recursive"
DEEDS = {
    "plain": Deed("work"),
    "commits": Deed(f"work; {OWN_COMMIT}"),
    "own-branch": Deed(f"git checkout -qB feature-$RUNPLAN_TASK_ID; work; {OWN_COMMIT}"),
    "detaches": Deed("git checkout -q --detach; work"),
    "merges": Deed(f"{MERGE} friendly; work", adds=("friendly.md",)),
    "leaves-a-lock": Deed('work; touch "$(git rev-parse --git-dir)/index.lock"'),
    "nested-folder": Deed('work; mkdir -p "é $RUNPLAN_TASK_ID"; echo x > "é $RUNPLAN_TASK_ID/a b"', adds=("é {}/a b",)),
    "fails-its-check-once": Deed('work; if [ "$nth" = 1 ]; then : > $RUNPLAN_TASK_ID.txt; fi'),
    "leaves-a-conflict": Deed(f"{MERGE} hostile; work", lands=False),
    "commits-a-conflict": Deed(f"{MERGE} hostile; work; {OWN_COMMIT}", lands=False),
    "stops-in-a-cherry-pick": Deed("git cherry-pick --strategy=recursive hostile; work", lands=False),
    "stops-in-a-rebase": Deed("git rebase hostile; work", lands=False),
    "takes-the-users-branch": Deed("git checkout -q --detach private; work", lands=False),
    "makes-a-repository": Deed("git init -q lib; echo x > lib/x; work", lands=False),
    "resets-to-the-users-branch": Deed("git reset -q --hard private; work", lands=False),
    "gives-up": Deed("work; result false 'STATUS: failed no'; exit", lands=False),
    "edits-the-users-file": Deed("echo theirs >> dirty.md; work", lands=False),
    "edits-the-submodule": Deed("echo 43 > vendor/answer; work", lands=False),
    "commits-in-the-submodule": Deed(f"echo 43 > vendor/answer; (cd vendor; {OWN_COMMIT}); work", lands=False),
    # Either passes the plan's check alone. Only one of them can be on the branch.
    "left": Deed("touch left.md; work", adds=("left.md",)),
    "right": Deed("touch right.md; work", adds=("right.md",)),
}
NEEDS = {"edits-the-users-file": "dirty", "edits-the-submodule": "submodule", "commits-in-the-submodule": "submodule"}
HABITS = ("submodule", "hooks", "signs", "merge-options", "lock", "dirty", "setup", "second-run", "commits-meanwhile")

PLANS_CHECK = "test ! -e left.md -o ! -e right.md"
LITTER = "echo junk > litter.out; echo junk >> README.md"

# Stands before git on PATH. It kills the engine at its nth git command, which then runs on or never does.
GIT = """#!/bin/sh
if [ -n "$KILL_AT" ] && [ -z "$RUNPLAN_RUN_ID" ]; then
    echo >> "$FAKE/git-commands"
    if [ "$(wc -l < "$FAKE/git-commands")" -eq "$KILL_AT" ]; then
        [ "$KILL" = before ] || {git} "$@" > /dev/null 2>&1
        kill -9 $PPID; exit 1
    fi
fi
exec {git} "$@"
"""
SIGNER = """#!/bin/sh
cat > /dev/null
[ ! -e "$FAKE/key-locked" ] || exit 2
printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\\n\\nmade up\\n-----END PGP SIGNATURE-----\\n'
"""


class Drawn(NamedTuple):
    habits: set[str]
    deeds: dict[str, str]  # By task.
    key_is_locked: bool
    kills: list[dict[str, str]]  # Each is the environment of one start of the engine.


def drawn(seed):
    draw = random.Random(seed)
    habits = {habit for habit in HABITS if draw.random() < 0.4}
    possible = [name for name in DEEDS if NEEDS.get(name) in (None, *habits) and name not in ("left", "right")]
    names = [draw.choice(possible) for _ in range(draw.randint(2, 4))]
    if draw.random() < 0.3:
        names += ["left", "right"]
    kills = [
        {"KILL": draw.choice(("before", "after")), "KILL_AT": str(draw.randint(8, 20 * len(names)))}
        for _ in range(draw.choice((0, 1, 1, 2)))
    ]
    deeds = {f"t{number}": name for number, name in enumerate(names)}
    return Drawn(habits, deeds, "signs" in habits and draw.random() < 0.4, kills)


def write_program(path, text):
    path.write_text(text)
    path.chmod(0o755)


def add_submodule(project):
    library = project.fake / "library"
    project.git("init", "-q", str(library))
    (library / "answer").write_text("42\n")
    project.git("-C", str(library), "add", "answer")
    project.git("-C", str(library), "commit", "-qm", "the library")
    project.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", str(library), "vendor")
    project.git("commit", "-qm", "Add the library")


def sign_commits(project):
    write_program(project.fake / "signer", SIGNER)
    project.git("config", "gpg.program", str(project.fake / "signer"))
    project.git("config", "commit.gpgsign", "true")


def add_branches(project):
    """`friendly` merges cleanly, `hostile` conflicts, and `private` is the user's own unfinished work."""
    project.git("config", "--global", "user.name", "User")
    project.git("config", "--global", "user.email", "user@localhost")
    project.commit({"notes.md": "base\n", "dirty.md": "base\n"})
    for branch, name in (("friendly", "friendly.md"), ("hostile", "notes.md"), ("private", "private.md")):
        project.git("checkout", "-qb", branch, "main")
        project.commit({name: f"{branch}\n"})
    project.git("checkout", "-q", "main")
    project.commit({"notes.md": "main\n"})


def build(project, case):
    add_branches(project)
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

    checks = [f"test ! -e litter.out && {PLANS_CHECK}; passed=$?; {LITTER}; exit $passed"]
    settings = 'setup = "echo secret > made-by-setup"' if "setup" in case.habits else ""
    project.plan(*tasks(["other1", "other2"]), checks=checks, settings=settings)
    (project.root / "plan.jsonl").rename(project.root / "other.jsonl")
    project.plan(*tasks(case.deeds), checks=checks)
    for task, name in case.deeds.items():
        project.agent(task, f"{{ {DEEDS[name].script}; }} 2>&1; succeed")
        project.agent(task, "echo unchecked > by-reviewer.md; succeed", seat="review")
    first = next(iter(case.deeds))
    meanwhile = ""
    if "commits-meanwhile" in case.habits:
        meanwhile += "git -C ../../../.. -c commit.gpgsign=false commit -q --only --allow-empty -m meanwhile; "
    if "lock" in case.habits:  # A git of the user's holds it until the run says that it waits.
        meanwhile += "(set -C; echo user > ../../../../.git/index.lock) 2>/dev/null; "
    project.agent(first, f"{meanwhile}succeed", seat="review")
