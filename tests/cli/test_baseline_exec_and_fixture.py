"""Baselines, `exec` and the fixture."""

import json
import subprocess
from pathlib import Path

import psutil

from canary.findings.known import updated
from canary.findings.result import CheckResult, Result, Verdict
from canary.spec.baseline import Baseline, Known
from support.common import BIN, alive, canary, loop_profile, until


def test_a_baseline_passes_known_findings_fails_new_ones_and_names_mended_ones(tmp_path):
    def run(output, ending, *more):
        script = f"for n in 1 2; do claude -p go </dev/null {output}; done; {ending}"
        (tmp_path / "loop.toml").write_text("version = 1\n" + loop_profile(script, "agent.min_seconds = 0"))
        return canary(
            "run",
            "every-call-fails",
            "--io",
            "pipe",
            "--engine",
            "loop.toml",
            "--baseline",
            "b.json",
            *more,
            cwd=tmp_path,
        )

    assert "Make it with --update-baseline" in run("", "exit 0").stderr
    assert run("", "exit 0", "--update-baseline").returncode == 0
    saved = json.loads((tmp_path / "b.json").read_text())
    assert (saved["version"], [known["check"] for known in saved["findings"]]) == (2, ["exit-honest"])
    known = run("", "exit 0", "--seed", "5", "--junit", "r.xml")
    assert (known.returncode, "known every-call-fails" in known.stdout) == (0, True)
    assert 'failures="0"' in (tmp_path / "r.xml").read_text()
    worse = run("2>/dev/null", "exit 0")
    assert (worse.returncode, "exit-honest (known)" in worse.stdout) == (1, True)
    better = run("", "exit 1")
    assert (better.returncode, "mended: exit-honest in every-call-fails [pipe, claude]" in better.stdout) == (0, True)
    assert (
        canary(
            "run",
            "all-succeed",
            "--engine",
            "loop.toml",
            "--baseline",
            "b.json",
            "--update-baseline",
            "--io",
            "pipe",
            cwd=tmp_path,
        ).returncode
        == 0
    )
    assert saved["findings"][0] in json.loads((tmp_path / "b.json").read_text())["findings"]
    assert "is the baseline of 'loop'" in canary("run", "--baseline", "b.json", cwd=tmp_path).stderr


def test_exec_runs_a_command_here_with_the_stubs_and_returns_its_code(tmp_path):
    script = 'claude -p "$MINE"; claude -p second; exit 7'
    run = canary(
        "exec",
        "error-result-exit-0",
        "--calls",
        "calls.json",
        "--",
        "sh",
        "-c",
        f"exec </dev/null; {script}",
        cwd=tmp_path,
        env={"MINE": "hello"},
    )
    report = json.loads((tmp_path / "calls.json").read_text())
    assert (run.returncode, run.stdout.splitlines()[0]) == (7, f"API Error: 400 {report['causes']['parser']}")
    assert [(call["task_id"], call["prompt"]) for call in report["calls"]] == [("parser", "hello"), ("docs", "second")]
    first = report["calls"][0]
    assert (first["agent"], first["is_query"], first["secret_written"]) == ("claude", False, False)
    assert (first["wrote"], bool(first["cause_written"])) == (run.stdout.splitlines()[:1], True)
    assert (tmp_path / "docs.txt").exists()
    assert (
        canary(
            "exec",
            "running-transcript",
            "--hold",
            "0",
            "--",
            "sh",
            "-c",
            "claude -p go </dev/null; kill $$",
            cwd=tmp_path,
        ).returncode
        == 143
    )
    assert "cannot start it" in canary("exec", "all-succeed", "--", "no-such-command", cwd=tmp_path).stderr


def test_a_killed_exec_leaves_no_stub_no_child_and_no_folder(tmp_path):
    steps = '[{child = "ignores-term"}, {write = "begun", text = "x"}, {hang = true}]'
    (tmp_path / "s.toml").write_text(f'version = 1\n[[task]]\nid = "a"\nsteps = {steps}\n')
    argv = [BIN / "canary", "exec", "s.toml", "--", "sh", "-c", "command -v claude > shim; claude -p go </dev/null"]
    with subprocess.Popen(argv, cwd=tmp_path) as process:
        until((tmp_path / "begun").exists)
        family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        folder = Path((tmp_path / "shim").read_text().strip()).parents[1]
        assert folder.is_dir()
        process.kill()
    until(lambda: not folder.exists() and not any(map(alive, family)))


def test_the_fixture_gives_stubs_holds_and_calls(canary_stubs, tmp_path):
    stubs = canary_stubs("running-transcript")
    argv = ["claude", "-p", "go", "--output-format", "stream-json", "--verbose"]
    with (tmp_path / "log").open("w") as log:
        agent = subprocess.Popen(argv, cwd=tmp_path, env=stubs.env, stdin=subprocess.DEVNULL, stdout=log)
    assert stubs.wait_for_hold("slow").prompt == "go"
    assert ("Halfway" in (tmp_path / "log").read_text(), agent.poll()) == (True, None)
    stubs.release("slow")
    assert (agent.wait(), [call.outcome for call in stubs.calls]) == (0, ["success"])


def test_an_update_keeps_a_finding_whose_check_skipped():
    known = Known("s", "claude", "pipe", "finishes")
    checks = [CheckResult(check="finishes", verdict=Verdict.SKIP, message="")]
    result = Result(scenario="s", io="pipe", agent="claude", verdict=Verdict.SKIP, checks=checks)
    assert updated(Baseline(1, "e", [known]), [result]).findings == [known]


def test_exec_can_serve_a_task_harness(project):
    tasks = "".join(f'[[task]]\nid = "{task}"\nmatch = "^# Task {task}"\n' for task in "ab")
    (project.root / "story.toml").write_text("version = 1\n" + tasks)
    project.plan("a", "b")
    options = ["--work", "tasks", "--says-done", "STATUS: done"]
    run = canary(
        "exec", "story.toml", *options, "--", "runplan", "run", "plan.jsonl", cwd=project.root, env=project.env
    )
    assert (run.returncode, project.classes()) == (0, {"a": "done", "b": "done"})
