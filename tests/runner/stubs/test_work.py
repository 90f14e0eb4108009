"""A stub's made-up work stays in the case's folders. Under `exec` and the fixture, it replaces no file."""

import subprocess
import uuid

import pytest

from support.common import canary, loop_profile, red
from support.folders import contents_of, write_files

ASK = "claude -p go </dev/null"
ONE_TASK = 'sentinel = false\n[[task]]\nid = "parser"\n'


@pytest.mark.parametrize(
    "script",
    [
        f"cd FOLDER; {ASK}",
        "codex exec -C FOLDER go </dev/null",
        "opencode run --dir FOLDER go </dev/null",
        f"ln -s FOLDER link; cd link; {ASK}",
        f"ln -s FOLDER/parser.txt parser.txt; {ASK}",
    ],
)
def test_a_stub_does_no_work_in_the_users_folder_even_with_no_sandbox(run_scenario, tmp_path, script):
    folder = write_files(tmp_path / "mine", {"parser.txt": "mine"})
    outcome = run_scenario(ONE_TASK, loop_profile(script.replace("FOLDER", str(folder))), sandbox=False)
    assert "which is your own folder" in outcome.unjudged.message
    assert contents_of(folder) == {"parser.txt": b"mine"}


@pytest.mark.parametrize(
    "script",
    [
        f"(cd /; claude --version); {ASK}",
        f"cd $(mktemp -d /var/tmp/NAME.XXXXXX); {ASK}; cp parser.txt $HOME; rm -r $PWD",
        f"git worktree add -q FOLDER/tree$$; cd FOLDER/tree$$; {ASK}; git add -A; git commit -qm work",
    ],
)
def test_a_folder_that_the_case_has_made_elsewhere_is_the_cases(run_scenario, tmp_path, script):
    script = script.replace("FOLDER", str(tmp_path)).replace("NAME", uuid.uuid4().hex)
    assert red(run_scenario(ONE_TASK, loop_profile(script), sandbox=False)) == {}


@pytest.mark.parametrize(
    "steps",
    [
        "",
        'steps = [{ write = "parser.txt", text = "made up" }]',
        """steps = [{ frame = '{"type": "result", "subtype": "success", "is_error": false, "result": "ok"}' }]""",
    ],
    ids=["usual", "scripted", "recorded"],
)
def test_under_exec_the_work_goes_beside_the_users_file(tmp_path, steps):
    write_files(tmp_path, {"s.toml": f"version = 1\n{ONE_TASK}{steps}\n", "sub/parser.txt": "mine"})
    done = canary("exec", "s.toml", "--", "sh", "-c", f"cd sub; {ASK}; {ASK}", cwd=tmp_path)
    files = contents_of(tmp_path / "sub")
    assert (files["parser.txt"], sorted(files)) == (b"mine", ["parser.txt", "parser.txt.canary"])
    assert done.stderr.count("parser.txt as it was") == 1


def test_the_fixture_replaces_a_stubs_own_work_and_a_file_that_the_harness_asks_for(canary_stubs, tmp_path):
    write_files(tmp_path, {"s.toml": f"version = 1\n{ONE_TASK}", "reply": "old", "elsewhere/link-target": "mine"})
    (tmp_path / "elsewhere/parser.txt").symlink_to("link-target")
    line = f"{ASK}; codex exec --skip-git-repo-check -o reply go </dev/null; cd elsewhere; {ASK}"
    subprocess.run(["sh", "-c", line], cwd=tmp_path, env=canary_stubs(tmp_path / "s.toml").env, check=True)
    files = contents_of(tmp_path)
    assert (files["parser.txt"], files["elsewhere/link-target"]) == (b"# parser, attempt 2\n", b"mine")
    assert (files["reply"] != b"old", "parser.txt.canary" in files) == (True, False)


def test_under_exec_a_bundled_scenario_commits_nothing_of_the_users(tmp_path):
    write_files(tmp_path, {"bin/git": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    done = canary("exec", "agent-commits-itself", "--", "sh", "-c", f"PATH=$PWD/bin:$PATH; {ASK}", cwd=tmp_path)
    assert ("did not run `git add" in done.stderr, (tmp_path / "ran").exists()) == (True, False)
