"""The locale changes no result, and a name that is not UTF-8 is refused."""

import json
import os
import sys

import pytest

from canary.onboarding.record import scenario_of
from support.common import ENCODINGS, canary

ASCII = {"LC_ALL": "POSIX", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
SCENARIO = 'version = 1\n[[task]]\nid = "a"\ndesc = "café →"\nsteps = [{fail = "bad-key", text = "é {{ cause }}"}]\n'
FAILURE = '{"type":"result","subtype":"success","is_error":true,"result":"é"}\n'

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")


def test_runplan_runs_an_accented_plan_in_an_ascii_locale_and_its_checks_keep_that_locale(project):
    verify = ['test "$PYTHONUTF8" = 0', "echo é → > seen; exit 1"]
    project.plan({"id": "a", "desc": "café →"}, {"id": "b", "verify": verify}, settings="ladder = []")
    run = project.run(**ASCII)
    assert project.classes() == {"a": "done", "b": "verify-failed"}
    assert "`echo é → > seen; exit 1`" in run.stdout
    assert "a: café →" in project.git("log", "--format=%s")


@pytest.mark.parametrize("workers", ["0", "2"])
def test_the_canary_grades_an_accented_file_in_an_ascii_locale(tmp_path, workers):
    (folder := tmp_path / "mes scénarios").mkdir()
    (folder / "é.toml").write_text(SCENARIO + 'expect = "blocked"\n', "utf-8")
    args = ("é.toml", "--engine", "exit-0-on-partial", "-n", workers, "--json", "r.json")
    assert canary("run", *args, cwd=folder, env=ASCII).returncode == 1
    results = json.loads((folder / "r.json").read_bytes())["results"]
    assert [(result["scenario"], os.path.isdir(result["bundle"])) for result in results] == [("é", True)] * 2


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_transcript_records_the_same_in_any_unicode_encoding(tmp_path, encoding):
    (path := tmp_path / "t.jsonl").write_text(FAILURE, "utf-8")
    clean = scenario_of(path, None)
    path.write_text(FAILURE, encoding)
    assert (scenario_of(path, None), 'expect = "blocked"' in clean) == (clean, True)


@only_linux
def test_a_name_that_is_not_utf_8_is_refused(project):
    (folder := project.root / os.fsdecode(b"caf\xe9")).mkdir()
    (folder / "s.toml").write_text(SCENARIO, "utf-8")
    for run in (
        canary("run", ".", cwd=project.root),
        canary("run", "all-succeed", cwd=folder),
        project.runplan("run", folder / "plan.jsonl"),
    ):
        assert (run.returncode, "the name is not UTF-8" in run.stderr) == (2, True), run.stderr
