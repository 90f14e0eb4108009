"""What lands and what does not, in a real repository. test_only_checked_work_lands.py mixes these at random."""

import os
import shlex
import shutil
import signal
import subprocess

import pytest

from support.common import alive, pid_in
from support.repositories import MERGE, OWN_COMMIT, add_branches, add_submodule, sign_commits, write_program

COUNTED = 'echo "$RUNPLAN_TASK_ID" >> "$FAKE/checks"'


def checks_run(project):
    return sorted((project.fake / "checks").read_text().split())


def on_main(project):
    return project.git("ls-tree", "-r", "--name-only", "main").split()


def seats_called(project):
    return [call.split()[1] for call in project.calls()]


def advice_for(project, task):
    (outcome,) = [one for one in project.status()["tasks"] if one["id"] == task]
    return outcome["next_actions"]


def follow(project, command):
    return subprocess.run(command, shell=True, cwd=project.root, env=project.env, capture_output=True, check=False)


def test_checks_run_once_on_an_unmoved_branch_and_again_on_a_merge(project):
    project.plan("first", "second", {"id": "third", "deps": ["second"]}, checks=[COUNTED])
    project.agent("first", "hold go; work; succeed")
    project.agent("second", "work; hold gate; succeed")
    live = project.start()
    pid_in(project.fake / "gate.pid")
    project.release("go")
    live.expect("task first done")
    project.commit({"by-the-user": ""})
    project.release("gate")
    assert live.finish() == 0
    assert checks_run(project) == ["first", "second", "second", "third"]
    assert seats_called(project).count("review") == 3


def test_a_merge_that_fails_is_given_to_the_agent_to_mend(project):
    project.plan("a", checks=["test ! -e new-name -o ! -e uses-old-name"])
    project.agent(
        "a", "if [ -e new-name ]; then rm uses-old-name; else touch uses-old-name; hold gate; fi; work; succeed"
    )
    live = project.start()
    pid_in(project.fake / "gate.pid")
    project.commit({"new-name": ""})
    project.release("gate")
    assert live.finish() == 0
    assert "gate failed: gate-failed (after a merge with the branch as it is now, `test" in live.printed
    assert on_main(project) == ["README.md", "a.txt", "new-name"]


def test_a_commit_that_the_user_drops_while_the_merge_is_checked_does_not_come_back(project):
    drops = 'if [ -e regretted ]; then git -C "$CHECKOUT" reset -q --hard HEAD~1; fi'
    project.plan("a", checks=[drops])
    project.agent("a", "work; hold gate; succeed")
    live = project.start()
    pid_in(project.fake / "gate.pid")
    project.commit({"regretted": ""})
    project.release("gate")
    assert (live.finish(), on_main(project)) == (0, ["README.md", "a.txt"])


def test_a_branch_that_never_holds_still_blocks_the_task(project):
    add_branches(project)
    project.plan("a", checks=['git -C "$CHECKOUT" commit -q --allow-empty -m again'])
    assert "land-failed (the branch moved 10 times" in project.run().stdout


def test_unpushed_commits_under_a_remote_base_must_pass_the_plans_checks(project):
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    project.commit({"unpushed": ""})
    project.plan("a", base_branch="origin/main", checks=["test ! -e unpushed"], settings="ladder = []")
    project.run()
    assert (project.classes(), on_main(project)) == ({"a": "gate-failed"}, ["README.md", "unpushed"])


def test_the_gate_does_not_see_what_verify_changed(project):
    formats, is_formatted = "echo tidy > a.txt", "grep -q tidy a.txt"
    project.plan({"id": "a", "verify": [formats]}, checks=[is_formatted])
    project.run()
    assert project.classes() == {"a": "gate-failed"}


def test_the_edits_of_a_reviewer_who_rejects_do_not_land_with_the_retry(project):
    project.plan("a")
    rejects_once = "[ $nth = 1 ] && result false 'STATUS: failed no' || succeed"
    project.agent(
        "a",
        f"echo x > by-reviewer; git add -A; git -c user.name=R -c user.email=r@localhost commit -qm r; {rejects_once}",
        "review",
    )
    assert (project.run().returncode, on_main(project)) == (0, ["README.md", "a.txt"])
    left = project.records("work.left")[0]
    assert (left["place"], project.git("show", f"{left['command'].split()[-1]}:by-reviewer")) == ("as a reviewer", "x")


@pytest.mark.parametrize(
    ("deed", "lands"),
    [
        (f"{MERGE} hostile; echo both > notes.md", True),
        (f"{MERGE} hostile; git checkout --ours notes.md; git add notes.md", True),
        ("printf '<<<<<<< HEAD\\nours\\n=======\\ntheirs\\n>>>>>>> side\\n' | tee example.md >> notes.md", True),
        (f"{MERGE} hostile; git checkout --ours notes.md", False),
        (f"{MERGE} hostile; git reset -q", False),
        (f"git rm -q notes.md; {OWN_COMMIT}; {MERGE} hostile", False),
        ("git rebase hostile; git add -A; GIT_EDITOR=true git rebase --continue", False),
    ],
)
def test_a_conflict_lands_only_once_it_is_resolved(project, deed, lands):
    add_branches(project)
    project.plan("a", settings="ladder = []")
    project.agent("a", f"{{ {deed}; }} >&2; work; succeed")
    project.run()
    assert project.classes() == {"a": "done" if lands else "work-unlandable"}


def test_an_agent_is_told_of_the_conflict_that_it_left(project):
    add_branches(project)
    project.plan("a")
    project.agent(
        "a", f"if grep -q 'notes.md as unmerged'; then echo both > notes.md; else {MERGE} hostile; fi; work; succeed"
    )
    assert (project.run().returncode, project.git("show", "main:notes.md")) == (0, "both")


def test_a_rename_is_seen_under_both_its_names(project):
    project.commit({"runplan.toml": "budget_usd = 1\n"})
    project.plan("a")
    project.agent("a", "git mv runplan.toml old.toml 2>/dev/null; work; succeed")
    assert "gate-failed (the work changes runplan.toml" in project.run().stdout
    assert project.records("work.committed")[0]["files"].split() == ["runplan.toml", "a.txt", "old.toml"]


def test_an_ignored_file_that_the_task_names_is_said_and_kept(project):
    project.commit({".gitignore": "*.cfg\n"})
    project.plan({"id": "a", "verify": ["grep -q on local.cfg"]})
    project.agent("a", "echo on > local.cfg; work; succeed")
    assert "task a wrote local.cfg, which git ignores or `setup` made, so it will not land" in project.run().stdout
    assert (project.run_folder / "ignored/a/local.cfg").read_text() == "on\n"


def test_a_submodule_moved_to_a_pushed_commit_lands_and_the_checkout_follows(project):
    add_submodule(project)
    (project.fake / "library/answer").write_text("43\n")
    project.git("-C", str(project.fake / "library"), "commit", "-qam", "a new release")
    project.plan({"id": "a", "verify": ["grep -q 43 vendor/answer"]})
    project.agent("a", "(cd vendor; git fetch -q; git checkout -q --detach FETCH_HEAD); succeed")
    assert project.run().returncode == 0
    assert ((project.root / "vendor/answer").read_text(), project.git("status", "-s")) == ("43\n", "?? plan.jsonl")


def test_a_submodule_does_not_follow_over_an_ignored_file_of_the_users(project):
    add_submodule(project)
    (project.root / ".git/modules/vendor/info/exclude").write_text("conf\n")
    (project.root / "vendor/conf").write_text("mine\n")
    (project.fake / "library/conf").write_text("theirs\n")
    project.git("-C", str(project.fake / "library"), "add", "conf")
    project.git("-C", str(project.fake / "library"), "commit", "-qm", "a new release")
    project.plan({"id": "a", "verify": ["true"]})
    project.agent("a", "(cd vendor; git fetch -q; git checkout -q --detach FETCH_HEAD); succeed")
    assert (project.run().returncode, (project.root / "vendor/conf").read_text()) == (0, "mine\n")


def test_a_submodule_that_the_checkout_lacks_is_named_when_a_check_fails(project):
    add_submodule(project)
    project.git("submodule", "--quiet", "deinit", "vendor")
    project.plan({"id": "a", "verify": ["cat vendor/answer"]}, settings="ladder = []")
    assert "hint: the submodule vendor is empty in the clone" in project.run().stdout


def test_setup_is_suggested_and_then_prepares_the_clone(project):
    project.commit({".gitignore": "node_modules/\n"})
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/tool").write_text("")
    project.plan({"id": "a", "verify": ["test -e node_modules/tool"]}, settings="ladder = []")
    assert (
        "hint: a clean checkout lacks your ignored node_modules/: if a verify command needs any, set `setup`"
        in project.run().stdout
    )
    # The pattern ignores a folder, and so not this link.
    (project.root / "runplan.toml").write_text("""setup = 'ln -s "$RUNPLAN_CHECKOUT/node_modules" .'""")
    assert project.runplan("resume", "--retry", "a").returncode == 0
    assert on_main(project) == [".gitignore", "README.md", "a.txt"]
    assert (project.root / "node_modules/tool").exists()


def test_a_setup_that_fails_pays_no_agent(project):
    project.plan("a", settings="setup = 'echo no registry; exit 3'")
    assert "task a blocked: launch-failed (`echo no registry; exit 3`: exit 3: no registry)" in project.run().stdout
    assert project.calls() == []


def test_a_setup_that_was_killed_starts_again_in_a_clean_clone(project):
    os.mkfifo(project.fake / "never")
    once = 'mkdir made; [ -e "$FAKE/gate.pid" ] || { echo $$ > "$FAKE/gate.pid"; read -r _ < "$FAKE/never"; }'
    project.plan("a", settings=f"setup = 'set -e; {once}'")
    live = project.start()
    pid_in(project.fake / "gate.pid")
    live.process.kill()
    live.finish()
    assert project.runplan("resume").returncode == 0


@pytest.mark.parametrize("obstacle", ["index.lock", "refs/heads/main.lock", "the user's file", "signer"])
def test_a_landing_that_failed_is_retried_without_a_coder(project, obstacle):
    project.plan("a", {"id": "b", "deps": ["a"]})
    in_the_way = {"the user's file": project.root / "a.txt", "signer": project.fake / "key-locked"}
    file = in_the_way.get(obstacle, project.root / ".git" / obstacle)
    sign_commits(project)
    file.write_text("mine\n")
    before = project.git("status", "--short")
    project.run("--timeout", "4")  # It also bounds the wait for a lock.
    expected = "merge-conflict" if obstacle == "the user's file" else "land-failed"
    assert project.classes() == {"a": expected, "b": "dependency-blocked"}
    assert project.git("status", "--short") == before

    file.unlink()
    (retry,) = [step["command"] for step in advice_for(project, "a") if "--retry" in (step["command"] or "")]
    assert follow(project, f"{retry} --timeout 60").returncode == 0
    assert seats_called(project) == ["coder", "review", "coder", "review"]
    assert project.git("log", "--format=%s", "main").split("\n") == ["b: do it", "a: do it", "the user's work"]
    assert "BEGIN PGP SIGNATURE" in project.git("cat-file", "commit", "main~1")


def test_a_retried_landing_needs_neither_its_clone_nor_the_old_checks(project):
    project.plan({"id": "a", "verify": ["test -e installed"]}, settings="setup = 'touch installed'")
    (project.root / "a.txt").write_text("mine\n")
    project.run()
    (project.root / "a.txt").unlink()
    shutil.rmtree(project.clones)
    project.plan({"id": "a", "verify": ["test -e installed"]}, checks=[COUNTED])
    assert project.runplan("resume", "--retry", "a").returncode == 0
    assert (checks_run(project), seats_called(project)) == (["a"], ["coder", "review"])


def hang_the_signer(project):
    sign_commits(project)
    write_program(project.fake / "signer", '#!/bin/sh\necho $$ > "$FAKE/signer.pid"; exec sleep 600\n')
    project.plan("a")


def test_a_signer_that_hangs_is_waited_for_aloud_and_then_named(project):
    hang_the_signer(project)
    printed = project.run("--timeout", "4", "--stall", "1").stdout
    assert "task a waits for git to commit its work" in printed
    assert "task a blocked: land-failed (commit.gpgsign is on, and the signer did not answer" in printed
    assert not alive(pid_in(project.fake / "signer.pid"))
    (kept,) = project.records("work.kept")
    assert (follow(project, kept["command"]).returncode, on_main(project)) == (0, ["README.md", "a.txt"])


def test_ctrl_c_does_not_wait_for_a_signer_and_a_resume_goes_on(project):
    hang_the_signer(project)
    live = project.start()
    pid_in(project.fake / "signer.pid")
    live.process.send_signal(signal.SIGINT)
    command = live.expect(r"to go on: (.+)\n")[1]
    live.finish()
    assert project.classes() == {"a": "interrupted"}
    sign_commits(project)
    assert (follow(project, command).returncode, seats_called(project)) == (0, ["coder", "review"])


def test_a_branch_named_runplan_is_refused_at_once_with_the_way_out(project):
    project.git("branch", "runplan")
    project.plan("a")
    run = project.run()
    assert (run.returncode, "a branch is named 'runplan'" in run.stderr, project.calls()) == (2, True, [])
    follow(project, run.stderr.splitlines()[-1])
    assert project.run().returncode == 0


def test_an_old_git_is_refused_at_once(project):
    write_program(project.fake / "git", "#!/bin/sh\necho git version 2.17.1\n")
    project.plan("a")
    run = project.run()
    assert (run.returncode, "git version 2.17.1 is too old" in run.stderr, "2.27" in run.stderr) == (2, True, True)


def test_a_folder_that_git_does_not_trust_is_refused_with_the_command_that_trusts_it(project):
    project.plan("a")
    run = project.run(GIT_TEST_ASSUME_DIFFERENT_OWNER="1")
    assert (run.returncode, "not a safe.directory" in run.stderr, "git init" in run.stderr) == (2, True, False)
    assert shlex.split(run.stderr.splitlines()[-1])[-2:] == ["safe.directory", str(project.root.resolve())]


def block_on_a_conflict_and_merge_by_hand(project, check):
    project.plan("a", {"id": "b", "deps": ["a"]}, checks=[check], settings="ladder = []")
    project.agent("a", "echo agent > README.md; work; hold gate; succeed")
    live = project.start()
    pid_in(project.fake / "gate.pid")
    project.commit({"README.md": "user\n"})
    project.release("gate")
    live.finish()
    project.git("merge", "-X", "ours", project.records("task.quarantined")[0]["branch"])
    return project.runplan("resume", "--retry", "a")


def test_work_that_the_user_merged_by_hand_is_checked_and_pays_no_coder(project):
    assert block_on_a_conflict_and_merge_by_hand(project, COUNTED).returncode == 0
    assert (checks_run(project), [call[:7] for call in project.calls()].count("a coder")) == (["a", "a", "b"], 1)


def test_a_merge_by_hand_that_fails_the_checks_is_not_done(project):
    block_on_a_conflict_and_merge_by_hand(project, "test ! -e a.txt || grep -q agent README.md")
    assert project.classes() == {"a": "gate-failed", "b": "dependency-blocked"}


def test_work_that_the_user_merges_while_it_is_reviewed_is_checked_as_they_merged_it(project):
    project.plan("a", checks=["test ! -e breaks-it"], settings="ladder = []")
    project.agent("a", "hold gate; succeed", seat="review")
    live = project.start()
    pid_in(project.fake / "gate.pid")
    project.commit({"breaks-it": ""})
    project.git("merge", project.records("task.started")[0]["branch"])
    project.release("gate")
    assert (live.finish(), project.classes()) == (1, {"a": "gate-failed"})


def test_work_that_failed_its_check_does_not_land_when_the_user_takes_their_merge_back(project):
    start = project.git("rev-parse", "HEAD")
    project.plan(
        {"id": "a", "verify": [f'test -e fix && git -C "$CHECKOUT" reset -q --hard {start}']}, settings="ladder = []"
    )
    project.run()
    project.git("merge", project.records("task.started")[0]["branch"])
    project.commit({"fix": ""})
    assert (project.runplan("resume", "--retry", "a").returncode, on_main(project)) == (1, ["README.md"])


@pytest.mark.parametrize("takes_it", ["git cherry-pick {}", "git merge --squash {} && git commit -m mine"])
def test_work_that_the_user_took_in_a_commit_of_their_own_pays_no_coder(project, takes_it):
    add_branches(project)
    project.commit({"long": "1\n2\n3\n4\n"})
    project.plan({"id": "a", "verify": ["test -e fix"]}, settings="ladder = []")
    project.agent("a", r"work; printf '\0\377' > binary; rm dirty.md; echo 5 >> long; succeed")
    project.run()
    project.commit({"fix": "", "long": "0\n1\n2\n3\n4\n"})
    command = takes_it.format(project.records("task.started")[0]["branch"])
    subprocess.run(command, shell=True, cwd=project.root, env=project.env, check=True)
    assert project.runplan("resume", "--retry", "a").returncode == 0
    assert [call[:7] for call in project.calls()].count("a coder") == 1


@pytest.mark.parametrize("deed", ["chmod +x jobs", "printf 'job\\n22\\nend\\n%.0s' 1 2 > jobs"])
def test_work_that_only_looks_like_what_the_branch_has_is_not_taken_for_merged(project, deed):
    project.commit({"jobs": "job\n22\nend\njob\n18\nend\n"})
    start = project.git("rev-parse", "main^{tree}")
    project.plan({"id": "a", "verify": ['test -e "$FAKE/mended"']}, settings="ladder = []")
    project.agent("a", f"{deed}; succeed")
    project.run()
    (project.fake / "mended").touch()
    assert project.runplan("resume", "--retry", "a").returncode == 0
    assert project.git("rev-parse", "main^{tree}") != start


@pytest.mark.parametrize("blocked_by", ["a file in the way", "setup", "its check, and merged by hand"])
def test_a_tasks_branch_that_the_user_has_committed_to_stays(project, blocked_by):
    settings = "ladder = []\nsetup = 'false'" if blocked_by == "setup" else "ladder = []"
    project.plan({"id": "a", "verify": ["false" if "check" in blocked_by else "true"]}, settings=settings)
    (project.root / "a.txt").write_text("mine\n")
    project.run()
    (project.root / "a.txt").unlink()
    branch = project.records("task.started")[0]["branch"]
    if "merged" in blocked_by:
        project.git("merge", branch)
    project.git("switch", "-q", branch)
    project.commit({"fix": "mine\n"})
    project.git("switch", "-q", "main")
    project.runplan("resume")
    project.runplan("resume", "--retry", "a")
    assert project.git("show", f"{branch}:fix") == "mine"


def test_a_branch_that_was_renamed_is_not_made_again(project):
    project.plan({"id": "a", "verify": ['git -C "$CHECKOUT" branch --move main trunk']})
    assert "the branch main was renamed or deleted" in project.run().stdout
