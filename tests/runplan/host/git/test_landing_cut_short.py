"""A landing that dies halfway, and what the user does before anyone comes back to it."""

import shutil

import pytest

from support.repositories import write_program

KILLED = -9

# runplan dies with the landing's git command whose arguments match, once that has run or has begun a large file.
GIT = """#!/bin/sh
[ -n "$RUNPLAN_LANDING" -a -n "$DIES_IN" ] || exec {git} "$@"
case "$*" in *"$DIES_IN"*) (ulimit -c 0; ulimit -f "${{BLOCKS:-unlimited}}"; exec {git} "$@"); kill -9 $PPID;; esac
exec {git} "$@"
"""
WORK = """echo new > README.md; rm gone becomes-a-folder; mkdir becomes-a-folder; touch becomes-a-folder/x
ln -s README.md link; yes | head -n 9000 > m-large; echo new > z-last; work; succeed"""


@pytest.fixture
def project(project):
    write_program(project.fake / "git", GIT.format(git=shutil.which("git")))
    project.commit({"gone": "old\n", "becomes-a-folder": "old\n", "z-last": "old\n", "other": "old\n"})
    project.plan("a")
    project.agent("a", WORK)
    return project


def status(project):
    return project.git("--no-optional-locks", "status", "--short")


def die_in_the_large_file(project):
    assert project.run(DIES_IN="read-tree", BLOCKS="8").returncode == KILLED
    assert 0 < (project.root / "m-large").stat().st_size < 18000


@pytest.mark.parametrize("command", ["update-index", "read-tree", "update-ref"])
def test_a_resume_lands_the_work_with_no_agent(project, command):
    assert project.run(DIES_IN=command).returncode == KILLED
    assert (project.runplan("resume").returncode, status(project), len(project.calls())) == (0, "?? plan.jsonl", 2)
    assert (project.root / "m-large").stat().st_size == 18000


def test_another_run_undoes_it_and_says_so(project):
    die_in_the_large_file(project)
    project.plan("b")
    run = project.run()
    assert (run.returncode, "warning: a landing had been cut short" in run.stdout) == (0, True)
    assert (status(project), (project.root / "README.md").read_text()) == ("?? plan.jsonl", "mine\n")


def test_an_undo_that_dies_too_is_finished(project):
    die_in_the_large_file(project)
    assert project.runplan("resume", DIES_IN="checkout-index", BLOCKS="0").returncode == KILLED
    assert (project.runplan("resume").returncode, status(project)) == (0, "?? plan.jsonl")


def test_what_the_user_has_written_or_committed_since_is_theirs(project):
    die_in_the_large_file(project)
    (project.root / ".git/index.lock").unlink()
    project.commit({"other": "committed\n"})
    (project.root / "README.md").write_text("new\nand a line of mine\n")
    (project.root / "z-last").write_text("ol")
    (project.root / "m-large").write_text("y\n")
    assert "you have changed since: README.md, m-large, z-last\n" in project.runplan("resume").stdout
    assert status(project).split() == ["M", "README.md", "M", "z-last", "??", "m-large", "??", "plan.jsonl"]
    assert (project.root / "README.md").read_text() == "new\nand a line of mine\n"


def test_a_lock_that_the_user_has_taken_since_stays(project):
    die_in_the_large_file(project)
    (project.root / ".git/index.lock").write_text("")
    assert "cannot be undone yet" in project.runplan("resume", "--timeout", "1").stdout
    (project.root / ".git/index.lock").unlink()
    assert (project.runplan("resume", "--retry", "a").returncode, status(project)) == (0, "?? plan.jsonl")


def test_an_undo_follows_no_link_that_the_work_would_replace_with_a_copy(project):
    (project.root / "shared").mkdir()
    (project.root / "lib").symlink_to("shared")
    project.git("add", "lib")
    project.commit({"shared/code": "the only copy\n"})
    project.agent("a", "rm lib; cp -R shared lib; work; succeed")
    assert project.run(DIES_IN="update-index").returncode == KILLED
    assert (project.runplan("resume").returncode, status(project)) == (0, "?? plan.jsonl")
