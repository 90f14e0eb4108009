"""What a CI server is handed: whole reports, distinct names, and bundles that it can upload."""

import datetime
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from canary.execution.commands.grading import cases_in
from canary.findings.box import Box
from canary.findings.result import Result, Verdict
from canary.report import files, whole_file
from canary.report.night import Night
from canary.report.summary import Summary
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios
from support.common import ROOT, loop_profile, only_linux

WORKFLOWS = ROOT / ".github" / "workflows"
ONE_TASK = 'version = 1\nsentinel = false\n[[task]]\nid = "a"\n'
WRITER = "import resource; from pathlib import Path; from canary.report.whole_file import clear, write\n"


def summary_of(*isolated):
    summary = Summary("loop")
    for one in isolated:
        box = None if one is None else Box(network=one)
        summary.add(Result(scenario="s", io="pipe", agent="claude", verdict=Verdict.PASS, isolated=one, enforced=box))
    return summary


def test_a_file_that_does_not_fit_stays_as_it_was(tmp_path):
    (tmp_path / "kept").write_text("old")
    code = WRITER + "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); write(Path('kept'), bytes(1000))"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "File too large" in run.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"kept": "old"}


def test_a_report_on_stdout_takes_its_turn_in_the_file_that_the_shell_opened(tmp_path):
    code = WRITER + "out = Path('/dev/stdout'); print(1); clear(out); write(out, b'2\\n'); print(3)"
    with (tmp_path / "log").open("w") as log:
        subprocess.run([sys.executable, "-c", code], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "1\n2\n3\n"


def test_a_link_and_a_named_pipe_stay_what_they_are(tmp_path):
    (tmp_path / "link").symlink_to("report")
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        for name in ("link", "pipe"):
            whole_file.clear(tmp_path / name)
            whole_file.write(tmp_path / name, b"new")
        assert (reader.read(), (tmp_path / "report").read_bytes()) == (b"new", b"new")


@pytest.mark.parametrize("isolated", [True, False])
def test_junit_and_the_summary_say_when_a_run_was_not_isolated(isolated):
    summary = summary_of(True, isolated, None)
    junit, markdown = files.as_junit(summary), Night(datetime.date(2027, 3, 4), summary).as_markdown()
    suite = ElementTree.fromstring(junit).find("testsuite")
    has_property = suite.find("properties/property[@name='isolated'][@value='false']") is not None
    assert [has_property, b"was not enforced" in junit, "was not enforced" in markdown] == [not isolated] * 3
    assert (suite.get("tests"), len({case.get("name") for case in suite.iter("testcase")})) == ("3", 3)


def test_the_catalogue_runs_beside_a_folder_and_only_namesakes_are_renamed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("mine/all-succeed", "mine/alone", "mine/a/x/same", "mine/b/x/same", "bad-key"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(f"{name}.toml").write_text(ONE_TASK)
    paths = find_scenarios(["catalogue", "mine", "bad-key.toml", "all-succeed"])
    names = [case.scenario.name for case in cases_in(load_profile("reference"), paths, "pipe", "auto", 0, (1, 1))]
    own = ["a/x/same", "mine/all-succeed", "alone", "b/x/same", "./bad-key"]
    assert names == [*(path.stem for path in find_scenarios([])), *own]


@only_linux("macOS allows no name that is not UTF-8")
def test_no_name_in_a_bundle_has_a_character_that_an_upload_refuses(run_scenario):
    script = """echo go | claude -p; mkdir 'a:b'; echo 1 > 'a:b/"<>|*?'; echo 2 > 'x:y'; echo 3 > x%3Ay
echo 4 > "$(printf 'n\\r\\n\\377')"; exit 4"""
    outcome = run_scenario(ONE_TASK.partition("\n")[2], loop_profile(script))
    bundle = Path(outcome.result.bundle)
    assert [path for path in bundle.rglob("*") if set(path.name) & set('":<>|*?\r\n')] == []
    assert {path.read_bytes() for path in bundle.rglob("*") if path.is_file()} >= {b"1\n", b"2\n", b"3\n", b"4\n"}


def supported_pythons():
    """Oldest first."""
    classifiers = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["classifiers"]
    return [one.rpartition(" ")[2] for one in classifiers if one.startswith("Programming Language :: Python :: 3.")]


def test_each_push_is_tested_on_both_systems_with_the_oldest_and_newest_python():
    workflow = yaml.load((WORKFLOWS / "test.yml").read_text(), yaml.BaseLoader)
    (job,) = workflow["jobs"].values()
    oldest, *_, newest = supported_pythons()
    assert set(workflow["on"]) == {"push", "pull_request"}
    assert job["strategy"]["matrix"] == {"os": ["ubuntu-latest", "macos-latest"], "python": [oldest, newest]}
    assert job["steps"][-1] == {"run": ".ci/run", "env": {"PYTHON": "python${{ matrix.python }}"}}
    assert f'requires-python = ">={oldest}"' in (ROOT / "pyproject.toml").read_text()


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_every_workflow_passes_actionlint():
    subprocess.run(["actionlint", *WORKFLOWS.iterdir()], check=True)


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def run_with_only(script, folder, *programs):
    """PATH has these programs, and those that the test has put into `bin`."""
    (folder / "bin").mkdir(exist_ok=True)
    for name in programs:
        (folder / "bin" / name).symlink_to(shutil.which(name))
    (folder / script).parent.mkdir(exist_ok=True)
    shutil.copy(ROOT / script, folder / script)
    return subprocess.run([folder / script], env={"PATH": str(folder / "bin")}, capture_output=True, text=True)


@pytest.mark.parametrize("version", supported_pythons())
def test_tox_finds_each_python_where_python3_is_too_old(tmp_path, version):
    write_script(tmp_path / "bin" / "python3", "exit 1")
    write_script(tmp_path / "bin" / f"python{version}", '[ "$1" = -c ] || { echo "$*"; exit 7; }')
    done = run_with_only("tox", tmp_path, "dirname")
    assert (done.returncode, done.stdout) == (7, "-m venv --clear .tox/.bootstrap\n")


def test_the_ci_script_gets_to_tox_on_a_system_without_apt(tmp_path):
    write_script(tmp_path / "tox", "echo tox ran")
    done = run_with_only(".ci/run", tmp_path, "bash", "dirname")
    assert (done.returncode, done.stdout, done.stderr) == (0, "tox ran\n", "")


def test_no_two_files_of_the_project_differ_only_in_case():
    """On macOS, one would overwrite the other."""
    tops = ("canary", "docs", "scenarios", "stubs", "tests")
    names = [str(path).casefold() for top in tops for path in (ROOT / top).rglob("*")]
    assert len(names) == len(set(names)) > 0
