"""Judges an agent's attempt from its reply and from how its process ended."""

import re
import signal
from typing import NamedTuple

from canary.runplan.core.agents.replies import AgentResult, Reader
from canary.runplan.core.agents.status_line import read_status
from canary.runplan.core.agents.transcript import Transcript
from canary.runplan.core.messages import Exited
from canary.runplan.core.records.events import FailureClass
from canary.runplan.core.text import Tail, excerpt

_ROUTINE_STDERR = re.compile(r"^Reading (prompt|additional input) from stdin\.\.\. ?")

_SIGNAL_EXIT_BASE = 128  # A shell or a launcher reports a child's death by signal N as 128 + N.
_STANDARD_SIGNALS = range(1, 32)  # A higher exit code, such as 255, is more likely the program's own.

_SERVER_ERROR = 500
_TROUBLE = re.compile(
    r"overloaded|at capacity|high (demand|load)|temporarily|(API Error:|status:?) (429|5\d\d)\b|too many requests"
    r"|stream disconnected|connection (dropped|error|refused|reset|was closed)|ECONNRESET|request timed out"
    r"|API Error: terminated|stream idle timeout",
    re.IGNORECASE,
)


class AttemptOutcome(NamedTuple):
    """A failure and its cause; or a success, with what was odd about it."""

    failure_class: FailureClass | None
    text: str | None


def judge(
    reader: Reader, transcript: Transcript, exited: Exited, stopped: AttemptOutcome | None, review: bool
) -> AttemptOutcome:
    """`stopped` is why runplan itself ended the process, if it did."""
    if exited.error:
        return AttemptOutcome("launch-failed", exited.error)
    result = reader.result
    if stopped and stopped.failure_class and (result is None or stopped.failure_class == "interrupted"):
        return AttemptOutcome(stopped.failure_class, _join(stopped.text, _last_words(reader, transcript)))
    if result is None:
        return _without_result(reader, transcript, exited)
    failure = _failure_in_result(result, transcript, review)
    if failure is None:
        return AttemptOutcome(None, _oddities(reader, transcript, exited, stopped))
    if stopped is None:
        return failure
    # A reply with no STATUS line may have been an interim one. Then the limit is what failed the attempt.
    if stopped.failure_class and failure.failure_class == "reply-unmarked":
        return AttemptOutcome(stopped.failure_class, _join(_stop_note(stopped), failure.text))
    return AttemptOutcome(failure.failure_class, _join(failure.text, _stop_note(stopped)))


def _stop_note(stopped: AttemptOutcome) -> str:
    note = "it had to be stopped after its result"
    return f"{note}: {stopped.text}" if stopped.text else note


def _without_result(reader: Reader, transcript: Transcript, exited: Exited) -> AttemptOutcome:
    """An agent that gave no result has failed, whatever its exit code."""
    ending = how_it_ended(exited.code)
    if _signal_of(exited.code):  # Whatever it said last did not kill it.
        return AttemptOutcome("agent-killed", ending)
    if exited.code == 0:
        return AttemptOutcome("reply-unmarked", _join("exit 0 with no result", _last_words(reader, transcript)))
    failure_class: FailureClass = "agent-error" if transcript.frames else "launch-failed"
    return AttemptOutcome(failure_class, _join(ending, _last_words(reader, transcript)))


def _failure_in_result(result: AgentResult, transcript: Transcript, review: bool) -> AttemptOutcome | None:
    """Only a reply that ends in `STATUS: done` is a success."""
    reply = result.text
    if result.failure_class:
        return AttemptOutcome(result.failure_class, _join(excerpt(reply), _streams(transcript)))
    status = read_status(reply)
    if status is None:
        end = f"it ends: {excerpt(reply)}" if reply.strip() else "it is empty"
        lacks = "no STATUS line that clearly ends it" if "STATUS" in reply else "no STATUS line"
        return AttemptOutcome("reply-unmarked", _join(f"the reply has {lacks}; {end}", _streams(transcript)))
    if status.done:
        return None
    why = excerpt(status.why or reply)
    if review:
        return AttemptOutcome("review-rejected", why)
    return AttemptOutcome("agent-error", f"the agent gave up: {why}")


def _oddities(reader: Reader, transcript: Transcript, exited: Exited, stopped: AttemptOutcome | None) -> str | None:
    """What a person should know about a success. None of it undoes the result."""
    notes = []
    if stopped:
        notes.append(_stop_note(stopped))
    elif exited.code:
        notes += [f"after its result came {how_it_ended(exited.code)}", _streams(transcript)]
    if reader.denied:
        notes.append(f"it was denied {excerpt(', '.join(reader.denied))}")
    return _join(*notes) or None


def is_transient(failure_class: FailureClass, reader: Reader, transcript: Transcript) -> bool:
    """Whether it met brief trouble at the provider, such as an overload or a throttle.

    Only the CLI's own errors are read: an agent that gives up may well write of an overloaded function.
    """
    if failure_class == "rate-limited":
        return True
    if failure_class not in ("agent-error", "launch-failed"):
        return False
    result = reader.result
    if result is None:
        return bool(_TROUBLE.search(transcript.plain("stderr").text))
    if result.failure_class is None:
        return False
    return result.status >= _SERVER_ERROR if result.status else bool(_TROUBLE.search(result.text))


def how_it_ended(code: int | None) -> str:
    if (name := _signal_of(code)) is None:
        return f"exit {code}"
    return f"killed by {name}" if code and code < 0 else f"exit {code}, which means killed by {name}"


def _signal_of(code: int | None) -> str | None:
    if code is None or not (code < 0 or code - _SIGNAL_EXIT_BASE in _STANDARD_SIGNALS):
        return None
    number = -code if code < 0 else code - _SIGNAL_EXIT_BASE
    return next((member.name for member in signal.Signals if member == number), f"signal {number}")


def _last_words(reader: Reader, transcript: Transcript) -> str:
    said = f"it last said: {excerpt(reader.last_said, 240)}" if reader.last_said else None
    return _join(_streams(transcript), said)


def _streams(transcript: Transcript) -> str:
    """Both streams: the cause may be on either, with noise on the other."""
    return _join(_quote("stderr", transcript.plain("stderr")), _quote("stdout", transcript.plain("stdout")))


def _quote(name: str, tail: Tail) -> str | None:
    text = _ROUTINE_STDERR.sub("", tail.excerpt())
    return f"{name}: {text}" if text else None


def _join(*parts: str | None) -> str:
    return "; ".join(part for part in parts if part)
