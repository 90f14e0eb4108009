"""A case's copy of the user's project."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from canary.errors import InputError
from canary.runner.workspace import project_files
from support.common import canary, needs_namespaces
from support.folders import contents_of, write_files

PROFILE = 'version = 1\nname = "mine"\ncommand = ["sh", "loop.sh"]\nwork = "iterations"\nproject = "."\n'
PROFILE += "sandbox = false\n"  # The copy must do without it, and these harnesses tell what they see through a file.
CALLS = "for n in 1 2 3; do claude -p go </dev/null; done; exit 0\n"


def git(folder, *args):
    subprocess.run(["git", "-c", "user.name=Me", "-c", "user.email=me@localhost", *args], cwd=folder, check=True)


def users_project(folder, script, keys=""):
    files = {".gitignore": "node_modules\n.env\n", ".tool/settings": "committed\n", "loop.sh": script + CALLS}
    write_files(folder, files)
    git(folder, "init", "-q", "-b", "feature")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "My first commit")
    git(folder, "remote", "add", "origin", str(folder))
    later = {".tool/settings": "edited\n", ".env": "KEY=mine", "node_modules/x/index.js": "x\n"}
    return write_files(folder, {**later, "canary.toml": PROFILE + keys})


def run(folder, scenario="every-call-fails"):
    return canary(
        "run", scenario, "--engine", "canary.toml", "--io", "pipe", "--out", folder.parent / "out", cwd=folder
    )


def test_a_case_has_the_project_but_no_key_and_nothing_leads_back(tmp_path):
    looks = "cat .tool/settings node_modules/x/index.js; git branch --show-current; git log --format=%s | tail -1"
    lacks = "git remote; ls .env canary.toml 2>/dev/null; readlink node_modules/x"
    damage = "echo changed > link; echo added > node_modules/x/more.js; git reset -q --hard HEAD~; git gc -q"
    folder = users_project(tmp_path / "p", f"({looks}; {lacks}) > {tmp_path}/seen; {damage}\n")
    (folder / "link").symlink_to(folder / ".tool/settings")
    before = contents_of(folder)
    assert run(folder).returncode == 1
    *seen, shared = (tmp_path / "seen").read_text().splitlines()
    assert seen == ["edited", "x", "feature", "My first commit"]
    assert (Path(shared).is_relative_to(folder), Path(shared).exists()) == (False, False)
    assert contents_of(folder) == before


def test_a_bundle_says_which_state_it_had_and_repro_says_that_it_changed(tmp_path):
    folder = users_project(tmp_path / "p", "")
    run(folder)
    (bundle,) = (path.parent for path in (tmp_path / "out").rglob("case.json"))
    state = json.loads((bundle / "case.json").read_text())["project"]
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=folder, text=True).strip()
    assert (state["commit"], state["branch"], state["uncommitted_files"]) == (head, "feature", 1)
    assert "has changed" not in canary("repro", bundle, cwd=folder).stdout
    (folder / "new.txt").write_text("new")
    assert "The project has changed" in canary("repro", bundle, cwd=folder).stdout


def test_an_old_log_is_no_evidence(tmp_path):
    folder = users_project(tmp_path / "p", f"ls logs > {tmp_path}/seen\n", '[journal]\npath = "logs/*.log"\n')
    run(write_files(folder, {"logs/old.log": "all done", "logs/README": ""}))
    assert (tmp_path / "seen").read_text() == "README\n"


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ('file = "loop.sh"\nfind = "LIMIT=9"', "nothing matches 'LIMIT=9'"),
        ('file = "gone.sh"\nfind = "x"', "the project has no such file"),
        ('file = "../loop.sh"\nfind = "x"', "leaves the workspace"),
    ],
)
def test_an_edit_that_no_longer_fits_is_an_error(tmp_path, edit, said):
    done = run(users_project(tmp_path / "p", "", f'[[edit]]\n{edit}\nput = "y"\n'))
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_a_profile_does_not_write_through_a_link_that_leaves_the_project(tmp_path):
    script = f"cat notes/* > {tmp_path}/seen; echo more > notes/new\n"
    folder = users_project(tmp_path / "p", script, '[files]\n"notes/plan.md" = "ours"\n')
    (folder / "notes").symlink_to(write_files(tmp_path / "notes", {"plan.md": "theirs", "rules": " and rules"}))
    run(folder)
    assert (tmp_path / "seen").read_text() == "ours and rules"
    assert contents_of(tmp_path / "notes") == {"plan.md": b"theirs", "rules": b" and rules"}


def test_a_script_on_path_runs_from_the_copy(tmp_path):
    folder = users_project(tmp_path / "p", f"command -v mine > {tmp_path}/seen\n")
    write_files(folder, {"bin/mine": "#!/bin/sh\n"})
    canary(
        "run",
        "all-succeed",
        "--engine=canary.toml",
        "--io=pipe",
        cwd=folder,
        env={"PATH": f"{folder}/bin:{os.defpath}"},
    )
    seen = Path((tmp_path / "seen").read_text().strip())
    assert (seen.name, seen.is_relative_to(folder)) == ("mine", False)


@needs_namespaces
def test_a_harness_that_goes_to_the_users_own_folder_changes_nothing_there_and_is_stopped(tmp_path):
    folder = users_project(tmp_path / "p", f"cd {tmp_path}/p; touch new; git add -A\n")
    before = contents_of(folder)
    done = run(folder)
    assert (done.returncode, "which is your own folder" in done.stdout) == (125, True), done.stdout
    assert contents_of(folder) == before


def test_what_was_built_is_shared_old_logs_are_not_and_a_project_past_the_limit_is_refused(tmp_path):
    folder = users_project(tmp_path / "p", "")
    many = {f"{name}/{n}": "" for name in ("build", ".loop/logs") for n in range(201)}
    write_files(folder, {".gitignore": "build\n.loop\n", ".loop/settings": "", **many})
    selection = project_files.select(folder, folder / "canary.toml")
    assert (selection.shared, Path(".loop/settings") in selection.files) == (
        [Path("build"), Path("node_modules")],
        True,
    )
    assert (Path(".loop/logs") in selection.folders, ".loop/logs/*" in selection.left_out) == (True, True)
    with (folder / "data.bin").open("wb") as sparse:
        sparse.truncate(project_files.BYTES_MAX + 1)
    with pytest.raises(InputError, match="over the limit"):
        project_files.select(folder, folder / "canary.toml")
