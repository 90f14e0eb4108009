"""`gemini` and `opencode run` against what the real programs printed."""

import itertools
import json

import pytest

from support.common import needs_shared
from support.stub_driver import StubDriver
from support.wire import CAPTURES

pytestmark = needs_shared

HELLO = [{"say": "Hello from the mock."}]
WRITE = [{"say": "Writing it."}, {"write": "hello.txt", "text": "hi\n"}, {"say": "Done."}]
FAILURES = {
    "http-401": "bad-key",
    "http-429": "rate-limit",
    "http-500": "server-error",
    "cut": "cut-stream",
    "empty-reply": "empty-reply",
    "no-key": "no-key",
    "untrusted": "refuses-to-start",
}
STEPS = {
    "write": WRITE,
    "write-denied": [WRITE[0], {"deny": "hello.txt"}, WRITE[2]],
    "max-turns": [*WRITE[:2], {"fail": "max-turns"}],
    **{situation: [{"fail": name}] for situation, name in FAILURES.items()},
}
SITUATIONS = {
    "gemini": """version no-prompt success.stream success.json write.stream write.text write-denied.stream cut.stream
        http-401.stream http-401.json http-401.text http-429.stream http-500.stream empty-reply.stream max-turns.stream
        no-key.stream untrusted.stream skip-trust.stream resume-unknown.stream stdin-default-model.stream""",
    "opencode": """version no-prompt success.json write.json write.text stdin.json http-401.json http-401.text
        http-429.json http-500.json cut.json resume-unknown.json""",
}
EXACT = ("type", "status", "role", "reason", "name", "tool", "tool_name", "statusCode", "isRetryable")


def frames_in(stdout):
    """A message comes in as many chunks as the model likes, so those count as one."""
    if stdout.startswith("{\n"):
        return [json.loads(stdout)]
    frames = [json.loads(line) for line in stdout.splitlines() if line.startswith("{")]
    groups = itertools.groupby(frames, key=lambda frame: frame.get("delta") or id(frame))
    return [next(group) for _, group in groups]


def differences(ours, real, key=""):
    """Ours may lack a key, but not one that harnesses decide by."""
    if isinstance(ours, dict) and key not in ("models", "byName"):
        yield from (f"{key}.{name}" for name in (ours.keys() - real.keys()) | (real.keys() & EXACT) - ours.keys())
        for name in ours.keys() & real.keys():
            yield from differences(ours[name], real[name], name)
    elif type(ours) is not type(real) or (key in EXACT and ours != real):
        yield f"{key} is {ours!r}, real {real!r}"


@pytest.mark.parametrize("capture", [f"{cli}/{name}" for cli, names in SITUATIONS.items() for name in names.split()])
def test_the_stub_matches_the_capture(capture):
    index = json.loads((CAPTURES / "more-index.json").read_text())
    entry = next(entry for entry in index if f"{entry['cli']}/{entry['situation']}" == capture)
    stdout, stderr = ((CAPTURES / f"{capture}.{stream}").read_text() for stream in ("stdout", "stderr"))
    driver = StubDriver({"id": "a", "files": [], "steps": STEPS.get(entry["situation"].partition(".")[0], HELLO)})
    ours = driver.call(*entry["argv"], stdin=entry.get("stdin") or "")
    assert (ours.code, driver.last.notes) == (entry["exit_code"], [])
    if real_frames := frames_in(stdout):
        pairs = zip(frames_in(ours.stdout), real_frames, strict=True)
        assert [one for mine, theirs in pairs for one in differences(mine, theirs)] == []
    else:
        assert ours.stdout == stdout
    if ours.code and not stdout:  # All that it says is on stderr.
        assert any(line[:20] in stderr for line in ours.stderr.splitlines() if len(line) > 12)
