"""A scenario recorded from a real CLI's own log prints what that CLI printed."""

import subprocess
import tomllib

import pytest

from canary.onboarding.record import scenario_of
from support.mock_api import MockApi, Reply
from support.stub_driver import StubDriver
from support.wire import frames

LOGS = {"claude": ".claude/projects/*/*.jsonl", "codex": ".codex/sessions/**/rollout-*.jsonl"}
TEXT = "claude -p go --allowedTools Bash,Write,Agent"
STREAM = f"{TEXT} --output-format stream-json --verbose"
EVENTS = "codex exec --json --sandbox danger-full-access"

WRITE = [Reply("I will write it.", ("out.txt", "hi\n")), Reply("Done.")]
TWO = [Reply("One."), Reply("Two.")]
RATE_LIMIT = [Reply("Rate limit exceeded", status=429, kind="rate_limit_error")]
SUBAGENT = [
    Reply("I will ask.", tool=("Agent", {"description": "d", "prompt": "Look.", "run_in_background": False})),
    Reply("Looking.", tool=("Bash", {"command": "echo seen"})),
    *TWO,
]

SITUATIONS = {
    "claude text": ([TEXT], WRITE),
    "claude write": ([STREAM], WRITE),
    "claude denied": (["claude -p go --output-format stream-json --verbose --permission-mode manual"], WRITE),
    "claude rate limit": ([STREAM], RATE_LIMIT),
    "claude cut stream": ([STREAM], [Reply("Hello", cut=True)]),
    "claude max turns": ([f"{STREAM} --max-turns 1"], WRITE),
    "claude max budget": ([f"{STREAM} --max-budget-usd 0.00001"], WRITE),
    "claude subagent": ([STREAM], SUBAGENT),
    "claude two prompts": ([STREAM, f"{STREAM} --continue"], TWO),
    "codex plain": (["codex exec go"], TWO),
    "codex write": ([f"{EVENTS} go"], WRITE),
    "codex command": ([f"{EVENTS} go"], [Reply("Run.", tool=("exec_command", {"cmd": "echo no; exit 3"})), *TWO]),
    "codex rate limit": ([f"{EVENTS} go"], RATE_LIMIT),
    "codex compaction": ([f"{EVENTS} -c model_auto_compact_token_limit=50 go"], [WRITE[0], *TWO]),
    "codex two prompts": ([f"{EVENTS} go", f"{EVENTS} resume --last again"], TWO),
}


def is_logged(frame):
    """No log has Claude's reports of a subagent's progress, or Codex's retries."""
    return not frame.get("subtype", "").startswith("task_") and "Reconnecting" not in str(frame.get("message"))


def gist(frame):
    message, item = frame.get("message"), frame.get("item", {})
    return (
        *(frame.get(key) for key in ("type", "subtype", "is_error", "result", "error", "parent_tool_use_id")),
        message["content"] if isinstance(message, dict) else message,
        *(item.get(key) for key in ("type", "text", "command", "aggregated_output", "exit_code", "status")),
    )


def printed(stdout):
    return [gist(frame) for frame in frames(stdout) if is_logged(frame)] or stdout


@pytest.mark.parametrize("situation", SITUATIONS)
def test_a_recorded_log_prints_what_the_cli_printed(project, real_env, tmp_path, situation):
    commands, replies = SITUATIONS[situation]
    with MockApi(lambda _: replies[min(api.requests, len(replies) - 1)]) as api:
        options = {"cwd": project.root, "env": real_env(api.url), "capture_output": True, "text": True, "timeout": 120}
        real = [subprocess.run(command.split(), input="", check=False, **options) for command in commands]
    (log,) = (tmp_path / "home").glob(LOGS[situation.split()[0]])
    stub = StubDriver(*tomllib.loads(scenario_of(log, None))["task"])
    for command, run in zip(commands, real, strict=True):
        ours = stub.call(*command.split())
        assert (ours.code, printed(ours.stdout)) == (run.returncode, printed(run.stdout))
