"""`canary record` on an agent's output, on a run of `runplan`, and on files that are neither."""

import json
import tomllib

import pytest

from canary.errors import InputError
from canary.execution.cases import load
from canary.onboarding.record import scenario_of
from support.common import SHARED, canary, needs_shared, red
from support.stub_driver import StubDriver
from support.wire import CAPTURES, index, read_capture, types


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
    assert "~/x {{ braces }} it's é" in recorded.written.said[0].text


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


UNKNOWN_JSON = {
    "no type": ("a.log", '\n{"level":"info"}\n{"level":"warn"}\n', 2),
    "another agent": ("a.out", '{"type":"init"}\n{"type":"result","status":"success"}\n', 1),
    "after a warning": ("a.out", 'warning\n{"type":"step"}\n{"type":"text"}\n{"ty', 2),
    "one line": ("a.jsonl", '{"level":"info"}', 1),
    "an array": ("a.json", '[\n {\n  "type": "step"\n }\n]', 1),
    "a log as an array": ("a.json", '[{"type":"user","parentUuid":null,"message":{"content":"Go."}}]', 1),
    "arrays": ("a.jsonl", "[1, 2]\n[3, 4]\n", 1),
    "only a torn line": ("a.jsonl", '{"type":"sys', 1),
    "only bookkeeping": ("a.jsonl", '{"type":"summary","summary":"Greeting"}\n', 1),
}


@pytest.mark.parametrize("case", UNKNOWN_JSON)
def test_json_of_an_unknown_shape_is_refused_with_its_line(tmp_path, case):
    name, text, line = UNKNOWN_JSON[case]
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=rf"{name}:{line}: .*JSON.*\. Name the output of"):
        scenario_of(tmp_path / name, None)


@pytest.mark.parametrize("reply", ['{"verdict": "pass"}', 'I sent this:\n{"a": 1}\nIt worked.\nBye.', "[note] Done."])
def test_a_reply_that_is_or_quotes_json_is_still_a_reply(tmp_path, reply):
    (tmp_path / "out.txt").write_text(reply + "\n")
    assert tomllib.loads(scenario_of(tmp_path / "out.txt", None))["task"][0]["steps"] == [{"say": reply}]


def test_a_recorded_session_can_be_resumed_by_its_id():
    result = json.dumps({"type": "result", "is_error": False, "result": "ok", "session_id": "recorded"})
    driver = StubDriver({"id": "a", "steps": [{"frame": result}]}, {"id": "b"})
    driver.call("claude", "-p", "go", "--output-format", "json")
    driver.call("claude", "-p", "go on", "--resume", "recorded")
    assert [call.task_id for call in driver.router.calls] == ["a", "b"]
