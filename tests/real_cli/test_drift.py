"""Drift between the stub and the real CLIs: the same call to both, situation by situation."""

import json
import subprocess

import jsonschema
import pytest

from support.long_lived import EVERY_STEP, open_thread, talking_to
from support.mock_api import MockApi, Reply
from support.refusals import REFUSED, TAKEN
from support.stub_driver import StubDriver
from support.wire import differences

HELLO = [{"say": "Hello."}], [Reply("Hello.")]
WRITE_STEPS = [{"say": "I will write it."}, {"write": "out.txt", "text": "hi\n"}, {"say": "Done."}]
WRITE_REPLIES = [Reply("I will write it.", ("out.txt", "hi\n")), Reply("Done.")]
WRITE = WRITE_STEPS, WRITE_REPLIES
DENIED = [WRITE_STEPS[0], {"deny": "out.txt"}, WRITE_STEPS[2]], WRITE_REPLIES


def refused(name, status, kind, text):
    return [{"fail": name}], [Reply(text, status=status, kind=kind)]


RATE_LIMIT = refused("rate-limit", 429, "rate_limit_error", "Rate limit exceeded")
BAD_KEY = refused("bad-key", 401, "authentication_error", "Incorrect API key provided")
OVERLOAD = refused("overload", 529, "overloaded_error", "Overloaded")
SERVER = refused("server-error", 500, "api_error", "Internal server error")
UNKNOWN = "11111111-2222-4333-8444-555555555555"
STREAM = "claude -p go --output-format stream-json --verbose"
HANDSHAKE = [
    {"type": "control_request", "request_id": "r1", "request": {"subtype": "initialize", "hooks": None}},
    {"type": "user", "session_id": "", "message": {"role": "user", "content": "go"}, "parent_tool_use_id": None},
]
RESPONSES = {
    "thread/start": "ThreadStartResponse",
    "thread/resume": "ThreadResumeResponse",
    "thread/read": "ThreadReadResponse",
    "thread/list": "ThreadListResponse",
    "model/list": "ModelListResponse",
    "account/read": "GetAccountResponse",
    "account/rateLimits/read": "GetAccountRateLimitsResponse",
    "config/read": "ConfigReadResponse",
    "skills/list": "SkillsListResponse",
}

SITUATIONS = {
    "claude version": ("claude --version", HELLO),
    "claude text": ("claude -p go", HELLO),
    "claude json": ("claude -p go --output-format json", HELLO),
    "claude json verbose": ("claude -p go --output-format json --verbose", HELLO),
    "claude stream": (STREAM, HELLO),
    "claude handshake": ("claude --output-format stream-json --verbose --input-format stream-json", HELLO),
    "claude write": (f"{STREAM} --permission-mode acceptEdits", WRITE),
    "claude denied": (f"{STREAM} --permission-mode manual", DENIED),
    "claude max turns": (
        f"{STREAM} --permission-mode acceptEdits --max-turns 1",
        ([*WRITE_STEPS[:2], {"fail": "max-turns"}], WRITE_REPLIES),
    ),
    "claude rate limit": (STREAM, RATE_LIMIT),
    "claude bad key": (STREAM, refused("bad-key", 401, "authentication_error", "invalid x-api-key")),
    "claude overload": (STREAM, OVERLOAD),
    "claude server error": ("claude -p go", SERVER),
    "claude too long": (STREAM, refused("prompt-too-long", 400, "invalid_request_error", "prompt is too long")),
    "claude no verbose": ("claude -p go --output-format stream-json", HELLO),
    "claude no prompt": ("claude -p", HELLO),
    "claude unknown resume": (f"{STREAM} --resume {UNKNOWN}", HELLO),
    "codex version": ("codex --version", HELLO),
    "codex plain": ("codex exec go", HELLO),
    "codex json": ("codex exec --json go", HELLO),
    "codex write": ("codex exec --json --sandbox workspace-write go", WRITE),
    "codex denied": ("codex exec --json --sandbox read-only go", DENIED),
    "codex rate limit": ("codex exec --json go", RATE_LIMIT),
    "codex bad key": ("codex exec --json go", BAD_KEY),
    "codex overload": ("codex exec --json go", OVERLOAD),
    "codex server error": ("codex exec go", SERVER),
    "codex too long": ("codex exec --json go", refused("prompt-too-long", 400, "context_length_exceeded", "too long")),
    "codex cut stream": ("codex exec --json go", ([{"fail": "cut-stream"}], [Reply("Hello", cut=True)])),
    "codex full-auto": ("codex exec --full-auto go", HELLO),
    "codex no prompt": ("codex exec --json", HELLO),
    "codex unknown resume": (f"codex exec --json resume {UNKNOWN} go", HELLO),
}


@pytest.mark.parametrize("situation", SITUATIONS)
def test_the_stub_has_not_drifted(project, real_env, situation):
    command, (steps, replies) = SITUATIONS[situation]
    stdin = "".join(json.dumps(line) + "\n" for line in HANDSHAKE) if "--input-format" in command else ""
    with MockApi(lambda _: replies[min(api.requests, len(replies) - 1)]) as api:
        options = {"cwd": project.root, "env": real_env(api.url), "capture_output": True, "text": True, "timeout": 120}
        real = subprocess.run(command.split(), input=stdin, check=False, **options)
    ours = StubDriver({"id": "a", "files": [], "steps": steps}).call(*command.split(), stdin=stdin)
    drift = differences((ours.code, ours.stdout, ours.stderr), (real.returncode, real.stdout, real.stderr))
    print(f"\n{situation}: {'; '.join(drift) or 'no drift'}", end=" ")
    assert drift == []


def call_real(argv, project, env):
    (project.root / "bad.json").write_text("{bad")
    (project.root / "mcp.json").write_text('{"mcpServers": {}}')
    options = {"cwd": project.root, "env": env, "capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(argv, input="", check=False, **options)


@pytest.mark.parametrize(("argv", "code", "said"), REFUSED, ids=lambda value: str(value)[:40])
def test_the_real_cli_refuses_what_the_stub_does(project, real_env, argv, code, said):
    with MockApi(lambda _: Reply("Hello.")) as api:
        real = call_real(argv, project, real_env(api.url))
    assert (real.returncode, said in real.stderr, api.requests) == (code, True, 0), real.stderr


@pytest.mark.parametrize("argv", TAKEN, ids=" ".join)
def test_the_real_cli_takes_what_the_stub_does(project, real_env, argv):
    with MockApi(lambda _: Reply("Hello.")) as api:
        real = call_real(argv, project, real_env(api.url))
    assert (real.returncode, real.stdout) == (0, "Hello.\n"), real.stderr


def test_the_real_claude_is_logged_in_as_the_stub_is(project, real_env):
    argv = ["claude", "auth", "status"]
    real, ours = call_real(argv, project, real_env("http://127.0.0.1:9")), StubDriver({"id": "a"}).call(*argv)
    assert (real.returncode, ours.code) == (0, 0)
    assert json.loads(ours.stdout).items() <= json.loads(real.stdout).items()


def test_the_real_claude_gives_a_value_for_a_schema_as_the_stub_does(project, real_env):
    argv = [*STREAM.split(), "--json-schema", '{"type":"object","properties":{"ok":{"type":"boolean"}}}']
    with MockApi(lambda _: Reply("Here.", tool=("StructuredOutput", {"ok": True}))) as api:
        real = call_real(argv, project, real_env(api.url))
    ours = StubDriver({"id": "a", "files": [], "steps": [{"say": "Here."}]}).call(*argv)
    assert differences((ours.code, ours.stdout, ours.stderr), (real.returncode, real.stdout, real.stderr)) == []


def test_the_app_server_stub_fits_the_schemas_of_the_real_one(project, real_env, tmp_path):
    argv = ["codex", "app-server", "generate-json-schema", "--out", tmp_path / "schemas"]
    assert call_real(argv, project, real_env("http://127.0.0.1:9")).returncode == 0

    def validate(value, name):
        (path,) = (tmp_path / "schemas").rglob(f"{name}.json")
        jsonschema.validate(value, json.loads(path.read_text()))

    with talking_to("codex app-server", EVERY_STEP, tmp_path) as agent:
        thread = open_thread(agent)
        for _ in range(EVERY_STEP.count("[[task]]")):
            validate(agent.turn_of_thread(thread)[0]["result"], "TurnStartResponse")
        for method, name in RESPONSES.items():
            validate(agent.ask(method, threadId=thread)["result"], name)
    unasked = [message for message in agent.heard if "method" in message and message["method"] != "telemetry/v9"]
    assert len(unasked) > 100
    for message in unasked:
        validate(message, "ServerRequest" if "id" in message else "ServerNotification")
