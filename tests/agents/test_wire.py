"""The personas against what the real CLIs printed."""

import json

import pytest

from support.common import SHARED, needs_shared
from support.stage import Stage

pytestmark = needs_shared

HELLO = [{"say": "Hello from the mock."}]
WRITE = [{"say": "I will write the file."}, {"write": "out.txt", "text": "hi\n"}, {"say": "Done."}]
BAD_KEY = [{"result": "error", "text": "Invalid API key · Fix external API key"}]
TOO_LONG = (
    "Codex ran out of room in the model's context window. Start a new thread or clear earlier history before retrying."
)

STEPS = {
    **{f"claude/success.{form}": HELLO for form in ("text", "json", "json-verbose", "stream")},
    **{f"claude/tool-write.{form}": WRITE for form in ("text", "json", "stream")},
    **{f"claude/http-401.{form}": BAD_KEY for form in ("text", "json")},
    **{f"claude/{name}": HELLO for name in ("version", "no-prompt", "stream-without-verbose", "stdin-prompt.text")},
    **{f"codex/{name}": HELLO for name in ("version", "no-prompt", "success.json", "success.plain", "sdk-argv.json")},
    **{f"codex/{name}": HELLO for name in ("stdin-dash.json", "stdin-and-argv.json", "last-message.plain")},
    **{f"codex/tool-write.{form}": WRITE for form in ("json", "plain")},
    **{f"codex/prompt-too-long.{form}": [{"result": "error", "text": TOO_LONG}] for form in ("json", "plain")},
}
SAME = {"type", "subtype", "is_error", "role", "status", "kind", "text", "result", "num_turns", "name", "message"}


def assert_within(ours, real, key=""):
    """Every key of ours is one that the real CLI has, with the same value where it carries meaning."""
    if isinstance(ours, dict) and key != "modelUsage":
        assert ours.keys() <= real.keys()
        assert ours.keys() & SAME == real.keys() & SAME
        for name, value in ours.items():
            assert_within(value, real[name], name)
    elif isinstance(ours, list) and key != "tools":
        assert len(ours) == len(real)
        for mine, theirs in zip(ours, real, strict=True):
            assert_within(mine, theirs)
    elif key in SAME:
        assert ours == real


@pytest.mark.parametrize("capture", STEPS)
def test_the_stub_matches_the_capture(capture):
    folder = SHARED / "wire/captures"
    entries = json.loads((folder / "index.json").read_text())
    (entry,) = [entry for entry in entries if f"{entry['cli']}/{entry['situation']}" == capture]
    stdout, stderr = ((folder / f"{capture}.{name}").read_text() for name in ("stdout", "stderr"))
    played = Stage({"id": "a", "files": [], "steps": STEPS[capture]}).call(*entry["argv"], stdin=entry["stdin"] or "")
    assert played.code == entry["exit_code"]
    if stdout.startswith(("{", "[")):
        assert_within(*([json.loads(line) for line in text.splitlines()] for text in (played.stdout, stdout)))
    else:
        assert played.stdout == stdout
    if capture.endswith(".plain"):
        real = iter(line.split(":")[0] for line in stderr.splitlines())
        assert all(line.split(":")[0] in real for line in played.stderr.splitlines() if not line.isdigit())
    else:
        assert played.stderr == stderr
