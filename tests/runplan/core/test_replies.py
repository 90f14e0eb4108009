"""From an agent's bytes to a transcript and a failure class."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canary.runplan.core.agents.outcome import judge
from canary.runplan.core.agents.replies import READERS
from canary.runplan.core.agents.transcript import FRAME_CHARS_MAX, Transcript
from canary.runplan.core.messages import Exited
from canary.runplan.core.records.masking import Secrets, secrets_in
from canary.runplan.core.text import Tail
from support.common import SHARED, needs_shared
from support.world import error, frame, result, say


def read(stdout=b"", stderr=b"", code=0, agent="claude"):
    reader = READERS[agent]()
    transcript = Transcript(Secrets(), reader)
    log = transcript.feed("stdout", stdout, final=True)[1] + transcript.feed("stderr", stderr, final=True)[1]
    return judge(reader, transcript, Exited("a", code), None, review=False), log, reader


@pytest.mark.parametrize(
    ("stdout", "stderr", "code", "failure_class", "text"),
    [
        (result("Did it.\n**STATUS: done**\n"), b"", 0, None, None),
        (result("429 and rate limit\nSTATUS: done"), b"", 0, None, None),
        (result(), b"", 1, None, "after its result came exit 1"),
        (error("early") + say("more") + result(), b"", 0, None, None),
        (result().replace(b"\n", b"\r\n"), b"", 0, None, None),
        (result().rstrip(), b"", 0, None, None),
        (result() + say("more"), b"", 0, "reply-unmarked", "exit 0 with no result; it last said: more"),
        (result()[:30], b"", 0, "reply-unmarked", "exit 0 with no result"),
        (result("I cannot say STATUS: done yet"), b"", 0, "reply-unmarked", "no STATUS line"),
        (result("STATUS: done\nor rather not"), b"", 0, "reply-unmarked", "no STATUS line"),
        (result("STATUS: failed no database"), b"", 0, "agent-error", "the agent gave up: no database"),
        (error("API Error: 400 bad"), b"", 0, "agent-error", "API Error: 400 bad"),
        (error("see line 429", api_error_status=500), b"", 1, "agent-error", "see line 429"),
        (b"fatal: disk\n", b"warning: old\n", 1, "launch-failed", "exit 1; stderr: warning: old; stdout: fatal: disk"),
        (say("hi"), b"warning: cold\n", -9, "agent-killed", "killed by SIGKILL"),
        (say("hi"), b"", 137, "agent-killed", "exit 137, which means killed by SIGKILL"),
    ],
)
def test_outcomes(stdout, stderr, code, failure_class, text):
    outcome = read(stdout, stderr, code)[0]
    assert outcome.failure_class == failure_class
    assert outcome.text is None if text is None else text in outcome.text


@needs_shared
@pytest.mark.parametrize(
    ("capture", "failure_class"),
    [
        ("claude/http-429.stream", "rate-limited"),
        ("claude/usage-limit.stream", "rate-limited"),
        ("claude/http-401.stream", "auth-failed"),
        ("claude/no-key.json", "auth-failed"),
        ("claude/http-529.stream", "agent-error"),
        ("claude/max-turns.stream", "agent-error"),
        ("claude/sigint.stream", "agent-error"),
        ("claude/max-budget.json", "budget-exhausted"),
        ("claude/sigterm.stream", "agent-killed"),
        ("claude/unknown-flag", "launch-failed"),
        ("claude/tool-write.stream", "reply-unmarked"),
        ("codex/http-429.json", "rate-limited"),
        ("codex/usage-limit.json", "rate-limited"),
        ("codex/quota.json", "rate-limited"),
        ("codex/http-401.json", "auth-failed"),
        ("codex/no-key.json", "auth-failed"),
        ("codex/stream-cut.json", "agent-error"),
        ("codex/not-a-git-repo", "launch-failed"),
        ("codex/stream-cut-recovered.json", "reply-unmarked"),
    ],
)
def test_the_real_clis_output_gets_the_right_class(capture, failure_class):
    folder = SHARED / "wire/captures"
    agent, situation = capture.split("/")
    entries = json.loads((folder / "index.json").read_text())
    (code,) = [entry["exit_code"] for entry in entries if (entry["cli"], entry["situation"]) == (agent, situation)]
    streams = [(folder / f"{capture}.{name}").read_bytes() for name in ("stdout", "stderr")]
    assert read(*streams, code, agent)[0].failure_class == failure_class


def test_output_split_at_any_byte_gives_the_same_log():
    raw = json.dumps({"type": "assistant", "message": {"content": "é設 sk-secret-1"}}, ensure_ascii=False).encode()
    data = raw + b"\nplain \xff sk-secret-1\n" + frame(type="novel") + result()
    for cut in range(len(data) + 1):
        transcript = Transcript(Secrets(["sk-secret-1"]), READERS["claude"]())
        log = transcript.feed("stdout", data[:cut])[1] + transcript.flush()
        log += transcript.feed("stdout", data[cut:], final=True)[1]
        assert log == 'é設 [masked]\nplain \ufffd [masked]\n{"type": "novel"}\nSTATUS: done\n'


def test_a_line_past_the_limit_is_logged_and_later_frames_still_count():
    reader = READERS["claude"]()
    transcript, logged = Transcript(Secrets(), reader), 0
    for chunk in [b'{"x":"', *[b"a" * (1 << 20)] * 10, b'"}\n' + result()]:
        logged += len(transcript.feed("stdout", chunk)[1])
    assert logged > FRAME_CHARS_MAX
    assert reader.result.text == "STATUS: done"


WORDS = "type subtype result assistant user message content text item error usage turn.completed turn.failed "
WORDS += "item.completed tool_use rate_limit_event rate_limit_info resetsAt modelUsage errors permission_denials "
WORDS += "system task_started task_updated background_tasks_changed tasks patch status parent_tool_use_id origin"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([*WORDS.split(), "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS.split()), inner, max_size=4),
    max_leaves=8,
)


@given(
    st.sampled_from(WORDS.split()),
    st.dictionaries(st.sampled_from(WORDS.split()), VALUES),
    st.sampled_from(list(READERS)),
)
def test_no_frame_breaks_a_reader(kind, fields, agent):
    outcome, log, _ = read(frame(**{**fields, "type": kind}), agent=agent)
    assert outcome.failure_class
    assert log.encode().decode() == log


def test_a_tail_is_verbatim_and_says_when_it_is_cut():
    tail = Tail("first\n" + "x" * 5000 + " end\n\n")
    assert (tail.text, tail.cut) == (("x" * 5000 + " end\n\n")[-4000:], True)
    assert tail.last_line() == ("x" * 396 + " end", True)
    assert tail.excerpt().startswith("first")
    assert tail.excerpt().endswith(" end")
    assert Tail("a\n  b\r\n").last_line() == ("  b", False)


@pytest.mark.parametrize(
    ("args", "has_ours"),
    [
        (["--approve-for-me"], False),
        (["-s", "read-only"], False),
        (["--sandbox=read-only"], False),
        (["-c", 'sandbox_mode="read-only"'], False),
        (["--skip-git-repo-check", "-c", "sandbox_workspace_write.network_access=true"], True),
    ],
)
def test_codex_gets_our_sandbox_only_if_the_user_has_chosen_none(args, has_ours):
    assert ("workspace-write" in READERS["codex"]().argv(None, True, None, args)) == has_ours


@pytest.mark.parametrize(
    ("text", "logged"),
    [
        ("at postgres://app:pw@db:5432/x now", "at postgres://app:[masked]@db:5432/x now"),
        ("redis://:p@ss:w0rd@cache, https://a:b@c", "redis://:[masked]@cache, https://a:[masked]@c"),
        ("at https://made_up_0123456789abcdef@host/x", "at https://[masked]@host/x"),
        ("https://made_up_0123456789abcdef:x-oauth@host", "https://[masked]:[masked]@host"),
        ("docker://node:20@sha256:abc https://made-up-host-with-a-long-name:80/@scope", None),
        ('["http://localhost:3000","me@example.invalid"] ssh://git@host:22/x http://h:80?to=a@b Note:', None),
    ],
)
def test_a_password_in_a_url_is_masked_wherever_the_output_is_cut(text, logged):
    for cut in range(len(text)):
        transcript = Transcript(Secrets())
        log = transcript.feed("stdout", text[:cut].encode())[1] + transcript.flush()
        assert log + transcript.feed("stdout", text[cut:].encode(), final=True)[1] == (logged or text)


def test_a_personal_access_token_is_a_secret_and_a_path_is_not():
    assert list(secrets_in({"GH_PAT": "made-up-value", "GH_PATH": "/usr/bin/gh"})) == ["GH_PAT"]
