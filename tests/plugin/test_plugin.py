"""The pytest plugin in a user's own repository."""

import json
import subprocess
import sys

import pytest

from support.common import loop_profile

GOOD = 'version = 1\n[[task]]\nid = "a"\n'


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "scenarios").mkdir()
    (tmp_path / "scenarios/good.toml").write_text(GOOD)
    (tmp_path / "pyproject.toml").write_text("[tool.pytest.ini_options]\n")
    (tmp_path / "test_own.py").write_text(
        "import sys\ndef test_own(): print('loaded', 'canary.execution.helpers.real' in sys.modules)\n"
    )
    return tmp_path


def run_pytest(repo, *args):
    return subprocess.run(
        [sys.executable, "-m", "pytest", *args], cwd=repo, capture_output=True, text=True, check=False
    )


def test_scenarios_run_on_workers_and_the_controller_writes_one_report(repo):
    run = run_pytest(repo, "scenarios", "-n", "2", "--canary-json", "r.json")
    assert run.returncode == 0, run.stdout
    assert "2 passed" in run.stdout
    assert [result["io"] for result in json.loads((repo / "r.json").read_text())["results"]] == ["pipe", "pty"]


def test_the_plugin_is_idle_until_it_is_pointed_at_scenarios(repo):
    run = run_pytest(repo, "-s")
    assert "1 passed" in run.stdout
    assert "loaded False" in run.stdout


def test_among_other_files_only_what_looks_like_a_scenario_is_collected(repo):
    (repo / "settings.toml").write_text('version = 1\ntitle = "mine"\n')
    assert "3 tests collected" in run_pytest(repo, ".", "--collect-only").stdout


def test_the_harness_can_be_set_in_the_settings_and_a_red_case_explains_itself(repo):
    (repo / "scenarios/loop.toml").write_text("version = 1\n" + loop_profile("claude -p go </dev/null"))
    (repo / "pyproject.toml").write_text('[tool.pytest.ini_options]\ncanary_engine = "scenarios/loop.toml"\n')
    run = run_pytest(repo / "scenarios", ".", "-k", "pipe")
    assert run.returncode == 1
    assert "finishes: the harness ended without making call 2" in run.stdout
    assert "repeat: canary run" in run.stdout
    assert "Traceback" not in run.stdout


def test_a_wrong_scenario_stops_all_before_anything_runs(repo):
    (repo / "scenarios/wrong.toml").write_text("version = 1\n[[tasks]]\n")
    run = run_pytest(repo, "scenarios", "-n", "2")
    assert run.returncode == 2
    assert "wrong.toml:2: tasks: unknown key" in run.stdout + run.stderr
    assert "passed" not in run.stdout
