"""What a CI server is handed: whole reports, distinct names, and bundles that it can upload."""

import datetime
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from canary.execution.grading import cases_in
from canary.model.box import Box
from canary.model.finding import Result, Verdict
from canary.model.profile_loader import load_profile
from canary.model.scenario_loader import find_scenarios
from canary.report import files, whole_file
from canary.report.night import Night
from canary.report.summary import Summary
from support.common import loop_profile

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


def test_no_name_in_a_bundle_has_a_character_that_an_upload_refuses(run_scenario):
    script = """echo go | claude -p; mkdir 'a:b'; echo 1 > 'a:b/"<>|*?'; echo 2 > 'x:y'; echo 3 > x%3Ay
echo 4 > "$(printf 'n\\r\\n\\377')"; exit 4"""
    outcome = run_scenario(ONE_TASK.partition("\n")[2], loop_profile(script))
    bundle = Path(outcome.result.bundle)
    assert [path for path in bundle.rglob("*") if set(path.name) & set('":<>|*?\r\n')] == []
    assert {path.read_bytes() for path in bundle.rglob("*") if path.is_file()} >= {b"1\n", b"2\n", b"3\n", b"4\n"}
