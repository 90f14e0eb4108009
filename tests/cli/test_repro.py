"""A moved bundle runs again or is judged again; and `git bisect run` finds the commit that broke a check."""

import json
import shutil
import subprocess

import pytest

from support.common import BIN, canary, loop_profile

LOOP = 'for i in $(seq "$1"); do echo go | claude -p SINK; done\n'


def red_bundle(tmp_path, *args):
    """Made in one folder, which is then removed, and handed over in another."""
    (there := tmp_path / "there").mkdir(exist_ok=True)
    assert canary("run", *args, "--io", "pipe", "--json", "r.json", cwd=there).returncode == 1
    shutil.move(json.loads((there / "r.json").read_text())["results"][0]["bundle"], tmp_path / "moved")
    shutil.rmtree(there)
    return tmp_path / "moved"


@pytest.mark.parametrize(
    ("scenario", "harness", "check"),
    [
        ("quarantine-live", "exit-0-on-partial", "exit-honest"),
        ("killed-after-debit", "debit-before-record", "debit-once"),
    ],
)
def test_a_moved_bundle_fails_the_same_check_and_passes_on_a_mended_harness(tmp_path, scenario, harness, check):
    bundle = red_bundle(tmp_path, scenario, "--engine", harness)
    names = {path.name for path in bundle.rglob("*")}
    assert names >= {
        f"{scenario}.toml",
        "profile.toml",
        "history.json",
        "journal.jsonl",
        "001-coder.log",
        "terminal.raw",
    }
    record = json.loads((bundle / "case.json").read_text())
    record["versions"]["python"], record["case"]["profile"]["patch"] = "3.0.0", "/on/another/machine.py"
    (bundle / "case.json").write_text(json.dumps(record))
    before = (bundle / "history.json").read_bytes()

    again = canary("repro", bundle, cwd=tmp_path)
    assert (again.returncode, again.stdout.splitlines()[-1]) == (1, f"Reproduced: {check} failed again.")
    assert ("python was 3.0.0" in again.stdout, (bundle / "history.json").read_bytes()) == (True, before)
    judged = canary("repro", bundle, "--judge", cwd=tmp_path, env={"PATH": ""})  # With no git, nothing could run.
    assert (judged.returncode, judged.stdout.splitlines()[-1]) == (1, f"Judged the same: {check} failed again.")
    mended = canary("repro", bundle, "--engine", "reference", cwd=tmp_path)
    assert (mended.returncode, mended.stdout.splitlines()[-1]) == (0, f"Not reproduced: {check} passed.")


def test_a_bundle_carries_a_users_own_profile_and_scenario(tmp_path):
    (tmp_path / "there").mkdir()
    (tmp_path / "there" / "loop.toml").write_text("version = 1\n" + loop_profile("echo go | claude -p; exit 4"))
    (tmp_path / "there" / "mine.toml").write_text('version = 1\nsentinel = false\n[[task]]\nid = "a"\n')
    bundle = red_bundle(tmp_path, "mine.toml", "--engine", "loop.toml")
    again = canary("repro", bundle, cwd=tmp_path).stdout.splitlines()
    assert again[-1] == "Reproduced: exit-honest failed again."
    repeat = next(line for line in again if line.startswith("repeat: ")).split()[2:]
    assert canary(*repeat, cwd=tmp_path).returncode == 1
    other = canary("repro", bundle, "--engine", "pocket-tasks-full-skips-numbers", cwd=tmp_path)
    assert (other.returncode, "Not the same: it was exit-honest, and now it is journal-sound" in other.stdout) == (
        1,
        True,
    )


def test_a_profile_whose_version_alone_has_risen_is_still_the_bundles(tmp_path):
    (tmp_path / "loop.toml").write_text("version = 1\n" + loop_profile("echo go | claude -p; exit 4"))
    bundle = red_bundle(tmp_path, "all-succeed", "--engine", tmp_path / "loop.toml")
    (tmp_path / "loop.toml").write_text("version = 2\n" + loop_profile("echo go | claude -p; exit 4"))
    again = canary("repro", bundle, cwd=tmp_path).stdout.splitlines()
    assert "loop.toml" in next(line for line in again if line.startswith("repeat: "))


@pytest.mark.parametrize(
    ("text", "said"), [(None, "not a bundle"), ("{", "Copy the bundle"), ('{"version":99}', "Upgrade")]
)
def test_what_is_no_bundle_is_refused(tmp_path, text, said):
    if text:
        (tmp_path / "case.json").write_text(text)
    run = canary("repro", ".", cwd=tmp_path)
    assert (run.returncode, said in run.stderr) == (2, True)


def test_git_bisect_finds_the_planted_commit_past_one_that_does_not_start(project):
    profile = 'version = 1\nname = "loop"\ncommand = ["sh", "{{ profile_dir }}/loop.sh", "{{ calls }}"]\n'
    project.commit({"canary.toml": profile + 'work = "iterations"\ngrace_s = 1\n'})
    versions = [LOOP.replace("SINK", "2>&1")] * 2 + ["exit 9\n"] + [LOOP.replace("SINK", "2>&1")] * 2
    commits = []
    for number, script in enumerate(versions + [LOOP.replace("SINK", "2>/dev/null")] * 2):
        project.commit({"loop.sh": f"# {number}\n{script}"})
        commits.append(project.git("rev-parse", "HEAD"))
    canary("run", "cause-on-stderr", "--engine", "canary.toml", "--io", "pipe", "--out", "../kept", cwd=project.root)
    (bundle,) = (project.root.parent / "kept").iterdir()
    project.git("clone", "-q", ".", "../clone")
    project.root = project.root.parent / "clone"  # The first checkout stays at a bad commit.
    project.git("bisect", "start", commits[-1], commits[0])
    command = [BIN / "canary", "repro", bundle]
    subprocess.run(
        ["git", "bisect", "run", *command], cwd=project.root, env=project.env, check=True, capture_output=True
    )
    assert project.git("rev-parse", "refs/bisect/bad") == commits[5]
