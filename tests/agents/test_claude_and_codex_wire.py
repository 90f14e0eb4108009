"""The personas against what the real CLIs printed."""

import pytest

from support.common import needs_shared
from support.stub_driver import StubDriver
from support.wire import differences, read_capture

pytestmark = needs_shared

HELLO = [{"say": "Hello from the mock."}]
WRITE = [{"say": "I will write the file."}, {"write": "out.txt", "text": "hi\n"}, {"say": "Done."}]
DENIED = [{"say": "I will write the file."}, {"deny": "out.txt"}, {"say": "Done."}]
SESSION = "11111111-2222-4333-8444-555555555555"


def forms(stem, names, steps):
    return {f"{stem}{name}": steps for name in names.split()}


def fails(name):
    return [{"fail": name}]


STEPS = {
    **forms("claude/success.", "text json json-verbose stream partial", HELLO),
    **forms("claude/tool-write.", "text json stream partial", WRITE),
    **forms("claude/tool-denied.", "text json stream", DENIED),
    **forms("claude/http-401.", "text json stream", fails("bad-key")),
    **forms("claude/http-429.", "text json stream", fails("rate-limit")),
    **forms("claude/http-500.", "text json stream", fails("server-error")),
    **forms("claude/http-529.", "text json stream", fails("overload")),
    **forms("claude/prompt-too-long.", "text json stream", fails("prompt-too-long")),
    **forms("claude/stream-cut.", "text json stream", fails("cut-stream")),
    **forms("claude/max-turns.", "text json stream", WRITE[:2] + fails("max-turns")),
    "claude/max-budget.json": WRITE[:2] + fails("max-budget"),
    "claude/usage-limit.stream": fails("plan-limit"),
    "claude/no-key.json": fails("no-key"),
    "claude/credit-low.json": fails("no-credit"),
    **forms("claude/", "version no-prompt prompt-swallowed stream-without-verbose stdin-prompt.text", HELLO),
    **forms("claude/", "resume-unknown.json resume-unknown.stream resume.stream resume-id-in-use", HELLO),
    **forms("claude/", "sdk-handshake.stream sdk-bad-input.stream", HELLO),
    **forms("codex/", "version no-prompt full-auto max-turns not-a-git-repo resume-unknown.json", HELLO),
    **forms("codex/", "success.json success.plain sdk-argv.json stdin-dash.json stdin-and-argv.json", HELLO),
    **forms("codex/last-message.", "json plain", HELLO),
    **forms("codex/tool-write.", "json plain", WRITE),
    "codex/tool-denied.json": DENIED,
    "codex/tool-shell.json": [WRITE[0], {"tool": "echo hi"}, WRITE[2]],
    **forms("codex/prompt-too-long.", "json plain", fails("prompt-too-long")),
    **forms("codex/http-401.", "json plain", fails("bad-key")),
    **forms("codex/http-429.", "json plain", fails("rate-limit")),
    **forms("codex/http-500.", "json plain", fails("server-error")),
    **forms("codex/stream-cut.", "json plain", fails("cut-stream")),
    "codex/http-529.json": fails("overload"),
    "codex/quota.json": fails("no-credit"),
    "codex/usage-limit.json": fails("plan-limit"),
}


@pytest.mark.parametrize("capture", STEPS)
def test_the_stub_matches_the_capture(capture):
    entry, stdout, stderr = read_capture(capture)
    driver = StubDriver({"id": "a", "files": [], "steps": STEPS[capture]})
    if capture in ("claude/resume.stream", "claude/resume-id-in-use"):
        driver.call("claude", "-p", "first", "--session-id", SESSION)
    env = {"CLAUDE_CODE_SDK_READS_SESSION_STATE": "1"}
    output = driver.call(*entry["argv"], stdin=entry["stdin"] or "", env=env, in_repository="git-repo" not in capture)
    assert differences((output.code, output.stdout, output.stderr), (entry["exit_code"], stdout, stderr)) == []
    assert not driver.last.notes


def test_the_comparison_notices_a_missing_frame_a_wrong_field_and_a_wrong_exit():
    _, stdout, _ = read_capture("claude/http-429.stream")
    real = (1, stdout, "")
    assert differences(real, real) == []
    for changed in (
        (0, stdout, ""),
        (1, stdout.partition("\n")[2], ""),
        (1, stdout.replace("429", "400"), ""),
        (1, stdout, "x"),
    ):
        assert differences(changed, real)
