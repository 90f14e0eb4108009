"""Baselines, `exec`, the fixture and `record`."""

import json
import subprocess
import tomllib
from pathlib import Path

import psutil
import pytest

from canary.execution.cases import load
from canary.model.baseline import Baseline, Known
from canary.model.finding import Finding, Result, Verdict
from canary.onboarding.record import scenario_of
from support.common import BIN, SHARED, alive, canary, loop_profile, needs_shared, red, until
from support.stub_driver import StubDriver
from support.wire import CAPTURES, index, read_capture, types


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


def recorded(source, tmp_path):
    (tmp_path / "recorded.toml").write_text(scenario_of(source, None), encoding="utf-8")
    return tmp_path / "recorded.toml"


JSON_CAPTURES = [name for name in index() if types(read_capture(name)[1])] if SHARED.is_dir() else ["none"]


@needs_shared
@pytest.mark.parametrize("capture", JSON_CAPTURES)
def test_every_json_capture_replays_the_same_frame_types(tmp_path, capture):
    path = recorded(CAPTURES / f"{capture}.stdout", tmp_path)
    (agent,) = load(path).file.agents
    argv = {"claude": "-p go --output-format stream-json --verbose", "codex": "exec --json go"}[agent]
    output = StubDriver(*tomllib.loads(path.read_text())["task"]).call(agent, *argv.split())
    assert (agent, types(output.stdout)) == (capture.split("/")[0], types(read_capture(capture)[1]))
    assert "/home/user" not in path.read_text()


def test_record_masks_keys_and_homes_and_its_scenario_runs(tmp_path, run_scenario):
    secrets = ["sk-ant-" + "a" * 30, "ghp_" + "b" * 30, "from-the-environment", "p@ss", "/Users/someone"]
    text = f"{secrets[0]} {secrets[1]} {secrets[2]} password={secrets[3]} {secrets[4]}/x {{{{ braces }}}} it's é"
    frames = [
        {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}},
        {"type": "result", "is_error": True, "result": "it broke"},
    ]
    (tmp_path / "out.jsonl").write_text("\ufeff" + "\r\n".join([text, *map(json.dumps, frames)]))
    run = canary("record", "out.jsonl", "-o", "story.toml", cwd=tmp_path, env={"MY_TOKEN": secrets[2]})
    assert run.returncode == 0, run.stderr
    assert [secret for secret in secrets if secret in (tmp_path / "story.toml").read_text()] == []
    outcome = run_scenario(tmp_path / "story.toml")
    assert not red(outcome)
    recorded = next(call for call in outcome.history.calls if call.task_id != "sentinel")
    assert "~/x {{ braces }} it's é" in recorded.said[0].text


def test_a_recorded_run_settles_the_same_way(project, tmp_path, run_scenario):
    project.plan(
        "good",
        "flaky",
        "crashes",
        "rejected",
        {"id": "unfit", "verify": ["echo wrong; false"]},
        {"id": "after", "deps": ["unfit"]},
    )
    project.agent("flaky", 'if [ "$nth" = 1 ]; then result true no; exit 1; fi; work; succeed')
    project.agent("crashes", "echo out of memory >&2; exit 3")
    project.agent("rejected", "result false 'STATUS: failed no tests'", seat="review")
    project.run()
    outcome = run_scenario(recorded(project.run_folder, tmp_path))
    assert not red(outcome)
    replayed = {
        task["id"]: task["failureClass"] or task["status"]
        for task in json.loads(outcome.history.holds[0].snapshot.api.text)["tasks"]
    }
    assert {task: state for task, state in replayed.items() if project.classes().get(task, "done") != "done"} == {
        task: state for task, state in project.classes().items() if state != "done"
    }
    assert [call.outcome for call in outcome.history.calls if (call.task_id, call.phase) == ("flaky", "coder")] == [
        "failure",
        "success",
    ]


def test_record_takes_a_byte_that_is_no_utf_8(tmp_path):
    (tmp_path / "out").write_bytes(b'\xff\n{"type":"result","is_error":false,"result":"ok"}\n')
    assert [step.actions for step in load(recorded(tmp_path / "out", tmp_path)).file.task[0].steps] == [
        ["stdout"],
        ["frame"],
    ]


def test_an_update_keeps_a_finding_whose_check_skipped():
    known = Known("s", "claude", "pipe", "finishes")
    checks = [Finding(check="finishes", verdict=Verdict.SKIP, message="")]
    result = Result(scenario="s", io="pipe", agent="claude", verdict=Verdict.SKIP, checks=checks)
    assert Baseline(1, "e", [known]).updated([result]).findings == [known]


def test_exec_can_serve_a_task_harness(project):
    tasks = "".join(f'[[task]]\nid = "{task}"\nmatch = "^# Task {task}"\n' for task in "ab")
    (project.root / "story.toml").write_text("version = 1\n" + tasks)
    project.plan("a", "b")
    options = ["--work", "tasks", "--says-done", "STATUS: done"]
    run = canary(
        "exec", "story.toml", *options, "--", "runplan", "run", "plan.jsonl", cwd=project.root, env=project.env
    )
    assert (run.returncode, project.classes()) == (0, {"a": "done", "b": "done"})
