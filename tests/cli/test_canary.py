"""The `canary` command, as a user runs it."""

import json
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pexpect
import pexpect.fdpexpect
import psutil
import pytest

from support.common import BIN, DEADLINE_S, alive, canary, loop_profile, pid_in, until

CALL = "claude -p go </dev/null"


def profile(folder, script, extra=""):
    (folder / "loop.toml").write_text("version = 1\n" + loop_profile(script, extra), encoding="utf-8")
    return "loop.toml"


def test_list_names_scenarios_and_harnesses(tmp_path):
    assert re.search(r"^quarantine-live +A task is quarantined.*#decisive$", canary("list", cwd=tmp_path).stdout, re.M)
    assert re.search(r"^missing-flush +Broken: Leaves flushing", canary("list", "--engines", cwd=tmp_path).stdout, re.M)


def test_a_green_case_gets_a_line_and_leaves_nothing_whatever_pytest_settings_are_near(tmp_path):
    (tmp_path / "conftest.py").write_text("raise SystemExit('the conftest was loaded')")
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --no-such-flag\n")
    (tmp_path / "a [1]::é.toml").write_text('version = 1\n[[task]]\nid = "a"\n')
    before = sorted(tmp_path.iterdir())
    run = canary(
        "run", "a [1]::é.toml", "-n", "2", cwd=tmp_path, env={"PYTEST_ADDOPTS": "-k none", "PYTEST_PLUGINS": "no"}
    )
    assert run.returncode == 0, run.stderr
    assert [line.split()[0] for line in run.stdout.splitlines()[:4]] == ["Grading", "pass", "reference:", "Enforced:"]
    assert sorted(tmp_path.iterdir()) == before


def test_a_red_case_gives_promise_evidence_bundle_reports_and_a_command_that_repeats_it(tmp_path):
    harness = profile(
        tmp_path, f"printf '<b>[red]&\\357\\277\\276\\n'; {CALL} >/dev/null 2>&1; {CALL} >/dev/null 2>&1; true"
    )
    run = canary(
        "run",
        "every-call-fails",
        "torn-journal",
        "--engine",
        harness,
        "--io",
        "pipe",
        "--seed",
        "7",
        "--json",
        "out/r.json",
        "--junit",
        "out/r.xml",
        cwd=tmp_path,
    )
    assert run.returncode == 1
    assert "exit-honest: it exited 0 although every call failed" in run.stdout
    assert "promise: Each failure's cause reaches the terminal." in run.stdout
    assert "screen: <b>[red]&" in run.stdout
    assert "loop: 0 passed, 1 failed, 1 skipped" in run.stdout

    report = json.loads((tmp_path / "out/r.json").read_text())
    assert (report["version"], report["engine"], type(report["isolated"])) == (1, "loop", bool)
    failed, skipped = report["results"]
    assert (failed["scenario"], failed["io"], failed["agent"], failed["verdict"]) == (
        "every-call-fails",
        "pipe",
        "claude",
        "fail",
    )
    assert {"check", "verdict", "message", "evidence", "next_actions"} <= failed["checks"][0].keys()
    assert (skipped["verdict"], skipped["bundle"]) == ("skip", None)
    assert f"bundle: {failed['bundle']}" in run.stdout
    assert {"history.json", "screen.txt", "workspace"} <= {path.name for path in Path(failed["bundle"]).iterdir()}

    suite = ElementTree.parse(tmp_path / "out/r.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["2", "1", "0", "1"]
    assert "<b>[red]&" in suite.find("testcase/failure").text

    again = canary(*shlex.split(re.search("repeat: canary (.*)", run.stdout)[1]), cwd=tmp_path)
    assert again.returncode == 1
    causes = re.findall(r"on stderr: Error: (cause-\w+)", run.stdout)
    assert causes
    assert re.findall(r"on stderr: Error: (cause-\w+)", again.stdout) == causes


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["all-succeed", "bad.toml"], "bad.toml:3: task[1].idd: unknown key 'idd'. Change it to 'id'."),
        (["quarantine-liv"], "Change it to 'quarantine-live'."),
        (["--engine", "referense"], "Change it to 'reference'."),
        (["--engine", "bad.toml"], "bad.toml:2: task: unknown key"),
        (["--json", "bad.toml"], "a report would overwrite this file"),
        (["--junit", "."], "cannot write it"),
        (["--out", "bad.toml"], "not a folder"),
    ],
)
def test_bad_input_exits_2_before_anything_runs(tmp_path, args, message):
    (tmp_path / "bad.toml").write_text('version = 1\n[[task]]\nidd = "a"\n')
    run = canary("run", *args, cwd=tmp_path)
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert message in run.stderr


@pytest.mark.parametrize(
    ("script", "extra", "said"),
    [
        ("echo no licence; exit 3", "", "never called a stub, and exited with code 3"),
        ("echo no licence; claude --version", "", "never called a stub for a task"),
        ("echo no licence; exec sleep 1000000", "", "never called a stub, and was stopped by us"),
        ("true", "setup = ['echo no licence; false']", "its set-up failed"),
    ],
)
def test_a_harness_that_cannot_be_judged_exits_125_with_its_output(tmp_path, script, extra, said):
    run = canary("run", "--engine", profile(tmp_path, script, extra), "--json", "r.json", "-n", "2", cwd=tmp_path)
    report = json.loads((tmp_path / "r.json").read_text())
    assert run.returncode == 125
    assert said in run.stdout
    assert "| no licence" in run.stdout
    assert report["results"] == []
    assert 0 < len(report["unjudged"]) < 20


def test_a_missing_harness_exits_125_and_says_how_to_install_it(tmp_path):
    run = canary("run", "--engine", "ralphify", "-n", "0", cwd=tmp_path, env={"PATH": "/usr/bin:/bin"})
    assert run.returncode == 125
    assert "'ralph' is not on PATH. Install it with: pipx install ralphify==0.3.0" in run.stdout


def test_a_run_in_which_everything_skipped_is_no_pass(tmp_path):
    run = canary("run", "torn-journal", "--engine", profile(tmp_path, CALL), cwd=tmp_path)
    assert run.returncode == 125
    assert "nothing was judged" in run.stdout


def test_a_terminal_gets_a_progress_bar(tmp_path):
    leader, follower = os.openpty()
    env = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen([BIN / "canary", "run", "all-succeed"], cwd=tmp_path, stdout=follower, env=env) as process:
        os.close(follower)
        terminal = pexpect.fdpexpect.fdspawn(leader, timeout=DEADLINE_S)
        terminal.expect("0/2")
        terminal.expect("1/1")  # What lies between is drawn only if it lasts.
        terminal.expect(pexpect.EOF)
        terminal.close()
    assert process.returncode == 0


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_canary_leaves_no_process_and_no_file(tmp_path_factory, number, workers):
    folder = tmp_path_factory.mktemp("i")
    script = f"trap '' TERM INT HUP; {CALL}; pwd > {folder}/cwd; sleep 600 & echo $! > {folder}/pid; wait"
    argv = [
        BIN / "canary",
        "run",
        "all-succeed",
        "--engine",
        profile(folder, script, "max_gap_s = 600\nsandbox = false"),
        "-n",
        workers,
    ]
    with subprocess.Popen([*argv, "--junit", "r.xml"], cwd=folder, stdout=subprocess.DEVNULL) as process:
        pid_in(folder / "pid")
        family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        assert family
        process.send_signal(number)
        process.wait(DEADLINE_S)
    if number == signal.SIGKILL:
        until(lambda: not any(map(alive, family)))
    else:
        assert process.returncode == 130
        assert "the run was interrupted" in (folder / "r.xml").read_text()
    assert not any(map(alive, family))
    assert not Path((folder / "cwd").read_text().strip()).exists()
