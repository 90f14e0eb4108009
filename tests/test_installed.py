"""The package as users get it, and a real public harness. These tests install from the package index."""

import json
import os
import subprocess
import sys

import pytest

from support.common import BIN, ROOT, canary, install, needs_namespaces
from support.manual import follow_the_tutorial


def from_wheel(tmp_path):
    subprocess.run([BIN / "uv", "build", "-q", "--python", sys.executable, "-o", tmp_path / "dist", ROOT], check=True)
    return next((tmp_path / "dist").glob("*.whl"))


def from_git(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+file://{ROOT}"


def install_and_grade(tmp_path, source):
    """Returns the folder of the installed commands."""
    scripts = install(tmp_path / "my env", source)
    options = {"cwd": tmp_path, "env": {"PATH": "/usr/bin:/bin"}, "capture_output": True, "text": True}
    run = subprocess.run([scripts / "canary", "run", "quarantine-live"], check=False, **options)
    assert run.returncode == 0, run.stdout + run.stderr
    broken = [scripts / "canary", "run", "quarantine-live", "--io", "pty", "--engine", "exit-0-on-partial"]
    assert subprocess.run(broken, check=False, **options).returncode == 1
    assert str(tmp_path / "my env") in next(tmp_path.glob(".canary/*/workspace/.runplan/*/journal.jsonl")).read_text()
    return scripts


def test_an_install_from_git_passes(tmp_path):
    assert (install_and_grade(tmp_path, from_git(tmp_path)) / "runplan").exists()


def test_an_install_from_a_wheel_passes_and_runs_the_tutorial(tmp_path):
    scripts = install_and_grade(tmp_path, from_wheel(tmp_path))
    (folder := tmp_path / "my loop").mkdir()
    ran = follow_the_tutorial(folder, scripts)
    assert [code for command, code in ran if command.startswith("canary run")] == [1, 0, 1, 0, 0]
    assert f"- run: {ran[-1][0]}\n" in (folder / ".github/workflows/canary.yml").read_text()


@needs_namespaces
def test_the_real_ralphify_hides_the_cause_and_exits_0_when_every_call_fails(tmp_path):
    env = {"PATH": f"{install(tmp_path / 'env', 'ralphify==0.3.0')}{os.pathsep}/usr/bin:/bin"}
    scenarios = ["cause-on-stderr", "every-call-fails"]
    run = canary("run", *scenarios, "--engine", "ralphify", "--io", "pty", "--json", "r.json", cwd=tmp_path, env=env)
    results = json.loads((tmp_path / "r.json").read_text())["results"]
    found = {(result["scenario"], check["check"]): check for result in results for check in result["checks"]}
    assert run.returncode == 1
    assert found["cause-on-stderr", "failure-shown"]["message"] == "why call 1 failed never reached the terminal"
    assert found["every-call-fails", "exit-honest"]["message"] == "it exited 0 although every call failed"
    assert found["cause-on-stderr", "journal-superset"]["verdict"] == "skip"
    assert found["cause-on-stderr", "finishes"]["verdict"] == "pass"
