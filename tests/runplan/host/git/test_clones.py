"""What an agent's clone keeps apart from the user's repository, and what a check's clean checkout has."""

import os
import shutil
import subprocess

import pytest

from support.common import BIN
from support.repositories import OWN_COMMIT, add_branches


def on_main(project):
    return project.git("ls-tree", "-r", "--name-only", "main").split()


def coders_called(project):
    return sum(" coder " in call for call in project.calls())


def test_a_clone_has_the_settings_that_hold_in_the_checkout_and_no_way_to_push_to_it(project):
    odd = 'a "quoted" \\ value;\n# and a second line'
    (project.fake / "at-work").write_text("[user]\nname = At Work\nemail = work@localhost\n")
    project.git("config", "--global", f"includeIf.gitdir:{project.root.resolve()}/.path", str(project.fake / "at-work"))
    project.git("config", 'odd.a "sub.section".key', odd)
    project.git("config", "core.hooksPath", str(project.root / ".git/hooks"))
    project.plan("a")
    reads = 'touch "$(git rev-parse --git-path hooks)/agents"; '
    reads += """git config 'odd.a "sub.section".key' > odd; git remote > remotes"""
    project.agent("a", f"{reads}; work; {OWN_COMMIT}; succeed")
    assert project.run().returncode == 0
    assert [project.git("show", f"main:{name}") for name in ("odd", "remotes")] == [odd, ""]
    assert project.git("log", "-1", "--format=%s %an") == "own At Work"
    assert not (project.root / ".git/hooks/agents").exists()


@pytest.mark.parametrize("state_folder", ["outside", "in the checkout", "not writable"])
def test_no_folder_above_a_clone_is_the_users_checkout(project, state_folder):
    folders = {"outside": project.fake, "in the checkout": project.root / "state", "not writable": "/dev/null/x"}
    project.plan({"id": "a", "verify": ['case "$(pwd -P)" in "$(cd "$CHECKOUT"; pwd -P)"*) exit 1;; esac']})
    assert project.run(XDG_STATE_HOME=str(folders[state_folder]), TMPDIR=str(project.fake)).returncode == 0


def test_a_round_of_checks_finds_nothing_of_the_round_before_it(project):
    project.commit({".gitignore": "build\n", "other": "x\n"})
    litters = "mkdir -p build/locked; touch build/locked/x; chmod a-w build/locked; git config left.over yes"
    hides = "git update-index --skip-worktree README.md; echo MINE > README.md; rm other; git tag left"
    is_clean = (
        "test ! -e build -a -e other && grep -q mine README.md && ! git config left.over && ! git describe --tags"
    )
    project.plan({"id": "a", "verify": [litters, hides]}, checks=[is_clean], settings="ladder = []")
    assert (project.run().returncode, project.clones.exists()) == (0, False)


def test_setup_runs_for_the_coder_once_and_before_each_round_on_its_commit(project):
    setup = """setup = 'echo "$(ls)" | xargs >> "$FAKE/setups"'"""
    project.plan("a", checks=["true"], settings=setup)
    project.agent("a", "if [ $nth = 1 ]; then touch first; else work; fi; succeed")
    assert project.run().returncode == 0
    seen = ["README.md", "README.md first", "README.md a.txt first", "README.md a.txt first"]
    assert [sorted(line.split()) for line in (project.fake / "setups").read_text().splitlines()] == [
        line.split() for line in seen
    ]


def test_a_setup_that_the_work_breaks_is_given_to_the_coder_to_mend(project):
    project.plan("a", settings="setup = 'test ! -e broken'")
    project.agent("a", "if grep -q 'verify-failed in setup'; then rm broken; else touch broken; fi; work; succeed")
    assert project.run().returncode == 0


def test_a_coder_is_told_of_its_file_that_git_ignores_and_caches_are_not_named(project):
    project.commit({".gitignore": "lib/\nnode_modules\ntarget\n*.pyc\n"})
    project.plan({"id": "a", "verify": ["test -s app/lib/parser.py"]})
    writes = "mkdir -p app/lib node_modules target; touch node_modules/x target/CACHEDIR.TAG x.pyc"
    writes += "; echo x > app/lib/parser.py"
    project.agent(
        "a", f"if grep -q 'files: app/lib/parser.py. '; then git add -f app; else {writes}; fi; work; succeed"
    )
    printed = project.run().stdout
    assert "hint: verify commands see only what is committed, and so not app/lib/parser.py\n" in printed
    assert on_main(project) == [".gitignore", "README.md", "a.txt", "app/lib/parser.py"]


SIDE_WORK = {
    "on its branch side": f"git checkout -qb side; echo x > side; {OWN_COMMIT}; git checkout -q -",
    "on a detached HEAD": f"git checkout -q --detach; echo x > side; {OWN_COMMIT}; git checkout -q -",
    "in its stash": "echo x > side; git stash -u",
    "on its branch other": f'git worktree add -q "$FAKE/other"; (cd "$FAKE/other"; echo x > side; {OWN_COMMIT})',
}


@pytest.mark.parametrize("place", SIDE_WORK)
def test_side_work_lands_if_it_is_all_and_is_else_named_with_a_command_that_gets_it(project, place):
    add_branches(project)
    project.plan({"id": "some", "verify": ["true"]}, {"id": "all", "verify": ["test -s side"], "deps": ["some"]})
    project.agent("some", f"{{ {SIDE_WORK[place].replace('> side', '> aside')}; }} >&2; work; succeed")
    project.agent("all", f"""rm -rf "$FAKE/other"; {{ {SIDE_WORK[place]}; }} >&2; succeed""")
    run = project.run()
    assert (run.returncode, coders_called(project), "aside" in on_main(project)) == (0, 2, False)
    (left,) = project.records("work.left")
    assert f"task some left work {place}, which will not land; to get it: {left['command']}\n" in run.stdout
    subprocess.run(left["command"], shell=True, cwd=project.root, env=project.env, check=True)
    assert (project.root / "aside").read_text() == "x\n"


@pytest.mark.parametrize("folder", ["$FAKE/other", ".claude/worktrees/other"])
@pytest.mark.parametrize("then", ["true", f"{OWN_COMMIT}; cd -; git merge -q other"])
def test_work_in_a_worktree_that_the_agent_added_lands(project, folder, then):
    add_branches(project)
    project.plan("a")
    project.agent("a", f'{{ git worktree add -q "{folder}"; cd "{folder}"; work; {then}; }} >&2; succeed')
    assert (project.run().returncode, coders_called(project), project.records("work.ignored")) == (0, 1, [])


def test_an_ignored_file_in_a_worktree_inside_the_clone_is_kept(project):
    project.commit({".gitignore": "*.notes\n.claude\n"})
    project.plan("a")
    project.agent("a", "git worktree add -q .claude/other; echo mine > .claude/other/x.notes; work; succeed")
    assert "wrote .claude/other/x.notes, which" in project.run().stdout


@pytest.mark.parametrize("leaves", ["git checkout -q main", "git branch before; git reset -q --hard main"])
def test_a_coder_that_goes_back_to_the_base_and_gives_up_does_not_lose_the_work_before_it(project, leaves):
    project.plan({"id": "a", "verify": ["false"]})
    project.agent("a", f"if [ $nth = 1 ]; then work; succeed; else {leaves}; result false 'STATUS: failed no'; fi")
    printed = project.run().stdout
    (left,) = project.records("work.left")
    assert left["command"] in printed
    assert "a.txt" in project.git("ls-tree", left["command"].split()[-1])


def test_a_coder_that_mends_the_work_and_ends_with_a_look_at_the_base_is_not_paid_again(project):
    add_branches(project)
    project.plan({"id": "a", "verify": ["test -e mended"]})
    project.agent("a", f"work; [ $nth = 1 ] || {{ touch mended; {OWN_COMMIT}; git checkout -q main; }}; succeed")
    assert (project.run().returncode, coders_called(project), project.records("work.left")) == (0, 2, [])


def test_the_ignored_files_of_each_start_are_kept_though_an_editor_may_have_written_such(project):
    project.commit({".gitignore": ".vscode\n"})
    project.plan({"id": "a", "verify": ["false"]}, settings="ladder = []")
    project.agent("a", "mkdir .vscode; echo $nth > .vscode/launch.json; work; succeed")
    project.run()
    project.runplan("resume", "--retry", "a")
    copies = [f"{record['folder']}/{record['files']}" for record in project.records("work.ignored")]
    assert subprocess.check_output(["cat", *copies]) == b"1\n2\n"


def test_what_cannot_be_read_blocks_no_task_and_a_coders_is_named(project):
    as_anyone = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    if as_anyone and not shutil.which("setpriv"):
        pytest.skip("root reads everything")
    locks = "mkdir -p data/db; touch data/key; chmod 0 data/db data/key"
    project.commit({".gitignore": "data\n"})
    project.plan({"id": "a", "verify": [locks]})
    project.agent("a", f"{locks}; work; succeed")
    command = [*as_anyone, BIN / "runplan", "run", "plan.jsonl"]
    assert b"wrote data/db, data/key, which" in subprocess.check_output(command, cwd=project.root, env=project.env)


@pytest.mark.parametrize(("mode", "outcome"), [("+x", "done"), ("-x", "gate-failed")])
def test_a_files_mode_counts_though_the_users_own_disk_keeps_none(project, mode, outcome):
    project.git("config", "core.fileMode", "false")
    project.plan({"id": "a", "verify": ["chmod +x run"]}, checks=["./run"], settings="ladder = []")
    project.agent("a", f"echo true > run; chmod {mode} run; succeed")
    project.run()
    assert project.classes() == {"a": outcome}
    assert project.git("ls-files", "--stage", "run")[:6] == ("100755" if outcome == "done" else "")


def test_what_the_agent_itself_threw_away_is_not_named(project):
    add_branches(project)
    project.plan("a")
    project.agent(
        "a", f"touch x; git stash -uq; git stash drop -q; work; {OWN_COMMIT}; git commit -q --amend -m 2; succeed"
    )
    assert (project.run().returncode, project.records("work.left")) == (0, [])


def test_a_shallow_checkout_that_is_a_linked_worktree_is_worked_on(project):
    project.commit({"second": ""})
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), str(project.fake / "shallow"))
    project.root = project.fake / "shallow"
    project.git("worktree", "add", "-q", "../linked")
    project.root = project.fake / "linked"
    project.plan({"id": "a", "verify": ["git log"]}, "b")
    assert (project.run().returncode, project.git("status", "-s")) == (0, "?? plan.jsonl")
    assert project.git("ls-files").split() == ["README.md", "a.txt", "b.txt", "second"]
