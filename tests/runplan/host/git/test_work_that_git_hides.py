"""Work that git does not show, and work of the user's that a landing can get at."""

import subprocess

import pytest

from support.common import pid_in
from support.repositories import MERGE, OWN_COMMIT, add_branches, add_submodule, sign_commits, write_program


def on_main(project):
    return project.git("ls-tree", "-r", "--name-only", "main").split()


def run_one(project, script, settings="", **task):
    project.plan({"id": "a", **task}, settings=f"ladder = []\n{settings}")
    project.agent("a", f"{{ {script}; }} >&2; work; succeed")
    return project.run().stdout


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
def test_an_edit_that_the_agent_hid_from_git_lands(project, mark):
    run_one(project, f"git update-index {mark} README.md; echo edited > README.md")
    assert project.git("show", "main:README.md") == "edited"


def test_a_new_file_outside_a_sparse_checkout_lands_and_the_files_left_out_stay(project):
    (project.root / "out").mkdir()
    project.commit({"out/old": "x"})
    project.git("sparse-checkout", "set", "in")
    run_one(project, "mkdir -p out; echo x > out/new")
    assert on_main(project) == ["README.md", "a.txt", "out/new", "out/old"]


def test_longer_conflict_markers_do_not_land(project):
    project.commit({".gitattributes": "* conflict-marker-size=12\n"})
    add_branches(project)
    assert "conflict markers are left in notes.md" in run_one(project, f"{MERGE} hostile; {OWN_COMMIT}")


def test_a_file_written_into_an_empty_submodule_blocks_and_is_kept(project):
    add_submodule(project)
    project.git("submodule", "--quiet", "deinit", "vendor")
    assert "work-unlandable (files in the submodule vendor" in run_one(project, "echo x > vendor/fix")
    assert (project.clones / "coder/a/vendor/fix").exists()


def test_a_submodule_that_the_agent_adds_is_there_in_the_checkout(project):
    add_submodule(project)
    run_one(project, 'git -c protocol.file.allow=always submodule add "$FAKE/library" second')
    assert ((project.root / "second/answer").read_text(), project.classes()) == ("42\n", {"a": "done"})


def test_what_setup_made_does_not_land_when_the_agent_rewrites_gitignore(project):
    project.commit({".gitignore": ".env\npackages/\n"})
    run_one(project, "echo dist > .gitignore", "setup = 'echo key > .env; mkdir packages; touch packages/x'")
    assert on_main(project) == [".gitignore", "README.md", "a.txt"]


def test_a_big_folder_of_setups_is_no_burden(project):
    run_one(project, "true", "setup = 'mkdir packages; cd packages; seq -f %0200g 12000 | xargs touch'")
    assert on_main(project) == ["README.md", "a.txt"]


def test_an_edit_to_a_file_of_setups_lands_if_the_task_names_it_and_is_else_said_and_kept(project):
    printed = run_one(project, "echo edited | tee named other", "setup = 'touch named other'", files_modify=["named"])
    assert (on_main(project), "task a wrote other, which" in printed) == (["README.md", "a.txt", "named"], True)
    assert (project.run_folder / "ignored/a/other").read_text() == "edited\n"


def test_ignored_folders_and_programs_of_the_task_are_said_and_kept(project):
    project.commit({".gitignore": "lib/\n"})
    script = "mkdir lib; touch lib/x helper; chmod +x helper; echo helper >> .gitignore"
    assert "task a wrote helper, lib/x, which" in run_one(project, script, files_modify=["lib/"])
    assert (project.run_folder / "ignored/a/lib/x").exists()


def test_a_file_that_the_agent_stops_tracking_is_removed(project):
    run_one(project, "git rm -q --cached README.md; echo README.md > .gitignore")
    assert on_main(project) == [".gitignore", "a.txt"]


def test_the_files_that_an_agents_own_sparse_checkout_leaves_out_are_not_deleted(project):
    (project.root / "out").mkdir()
    project.commit({"out/old": "x"})
    run_one(project, "git sparse-checkout set in")
    assert on_main(project) == ["README.md", "a.txt", "out/old"]


@pytest.mark.parametrize(("users", "agents"), [("x/mine", "echo x > x"), ("x", "mkdir x; echo x > x/new")])
def test_an_ignored_file_of_the_users_is_not_replaced_with_its_folder_or_by_one(project, users, agents):
    (project.root / ".git/info/exclude").write_text("x\n")
    (project.root / users).parent.mkdir(exist_ok=True)
    (project.root / users).write_text("mine\n")
    assert f"would be overwritten: {users})" in run_one(project, f"{agents}; git add -f x")
    assert (project.root / users).read_text() == "mine\n"


def test_a_file_that_the_user_has_deleted_is_not_brought_back(project):
    (project.root / "README.md").unlink()
    run_one(project, "echo more >> README.md")
    assert (project.classes(), (project.root / "README.md").exists()) == ({"a": "merge-conflict"}, False)


def test_a_landing_that_fails_halfway_is_undone_and_can_be_retried(project):
    write_program(
        project.fake / "smudge", '#!/bin/sh\n[ ! -e plan.jsonl ] || [ -e "$FAKE/online" ] || exit 1\nexec cat\n'
    )
    for key, value in {"smudge": "smudge", "clean": "cat", "required": "true"}.items():
        project.git("config", f"filter.big.{key}", value)
    project.commit({".gitattributes": "*.big filter=big\n"})
    run_one(project, "echo more >> README.md; echo x > z.big")
    assert project.classes() == {"a": "land-failed"}
    assert project.git("status", "-s") == "?? plan.jsonl\n?? runplan.toml"
    (project.fake / "online").touch()
    assert project.runplan("resume", "--retry", "a").returncode == 0


def follow_the_kept_work(project):
    (kept,) = project.records("work.kept")
    return subprocess.run(kept["command"], shell=True, cwd=project.root, env=project.env, check=False).returncode


def test_the_printed_command_spares_an_ignored_file_that_the_landing_spared(project):
    project.commit({".gitignore": ".env\n"})
    (project.root / ".env").write_text("mine\n")
    run_one(project, "echo theirs > .env; git add -f .env")
    project.commit({"later": ""})
    assert (follow_the_kept_work(project) != 0, (project.root / ".env").read_text()) == (True, "mine\n")
    (project.root / ".env").unlink()
    assert (follow_the_kept_work(project), (project.root / ".env").read_text()) == (0, "theirs\n")


def test_a_file_that_git_would_only_convert_is_not_the_agents_work(project):
    (project.root / "old.txt").write_bytes(b"committed with\r\nCRLF\r\n")
    project.git("add", "old.txt")
    project.commit({".gitattributes": "*.txt text\n"})
    run_one(project, "touch old.txt")
    assert (project.git("show", "--format=", "--name-only"), project.records("work.left")) == ("a.txt", [])


def test_a_link_into_the_agents_clone_does_not_land(project):
    assert "the link link leads into this clone" in run_one(project, 'ln -s "$PWD/README.md" link')


def test_a_commit_that_the_agent_left_behind_in_a_submodule_blocks_and_is_kept(project):
    add_branches(project)
    add_submodule(project)
    script = f"cd vendor; echo 43 > answer; {OWN_COMMIT}; git checkout -q HEAD~1; cd .."
    assert "work-unlandable (files in the submodule vendor" in run_one(project, script)


def test_a_link_to_the_users_submodule_is_never_followed(project):
    add_submodule(project)
    (project.root / "third").mkdir()
    project.git("mv", "vendor", "third/vendor")
    project.git("commit", "-qm", "Move it")
    (project.root / "third/vendor/answer").write_text("mine\n")
    project.plan("a", checks=["true"], settings="""setup = 'rm -r third; ln -s "$CHECKOUT/third" .'\nladder = []""")
    project.run()
    project.plan({"id": "b", "verify": ['rm -r third; ln -s "$CHECKOUT/third" .']}, checks=["true"], settings="")
    assert (project.run().returncode, (project.root / "third/vendor/answer").read_text()) == (0, "mine\n")


def test_a_new_file_beside_one_of_setups_lands_and_no_commit_keeps_that_one(project):
    project.git("config", "log.showSignature", "true")
    add_branches(project)
    sign_commits(project)
    script = "echo x > config/app; git add -A; git commit -qm own"
    run_one(project, script, "setup = 'mkdir config; echo key > config/.env'")
    assert ("config/app" in on_main(project), ".env" in project.git("log", "--name-only")) == (True, False)


def test_after_a_rewrite_later_tasks_land_and_the_printed_command_brings_no_old_commit_back(project):
    add_branches(project)
    project.commit({"regretted": "x"})
    project.plan("a", "b", settings="jobs = 1")
    project.agent("a", "work; hold gate; succeed")
    live = project.start()
    pid_in(project.fake / "gate.pid")
    project.git("reset", "-q", "--hard", "HEAD~1")
    project.release("gate")
    live.finish()
    assert (project.classes(), follow_the_kept_work(project)) == ({"a": "merge-conflict", "b": "done"}, 0)
    assert on_main(project) == ["README.md", "a.txt", "b.txt", "dirty.md", "notes.md"]
