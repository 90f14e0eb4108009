"""Judges an agent's attempt from its reply and from how its process ended."""

import re
import signal
from typing import NamedTuple

from canary.engine.core.events import FailureClass
from canary.engine.core.messages import Exited
from canary.engine.core.replies import Reader
from canary.engine.core.text import Tail, excerpt
from canary.engine.core.transcript import Transcript

_STATUS = re.compile(r"[*`_ ]*STATUS:[*`_ ]*(?:(?P<done>done)[*`_. ]*|failed\b[*`_: ]*(?P<why>.*))", re.IGNORECASE)
_ROUTINE_STDERR = re.compile(r"^Reading (prompt|additional input) from stdin\.\.\. ?")


class AttemptOutcome(NamedTuple):
    """A failure and its cause; or a success, with what was odd about it."""

    failure_class: FailureClass | None
    text: str | None


def judge(
    reader: Reader, transcript: Transcript, exited: Exited, stopped: AttemptOutcome | None, review: bool
) -> AttemptOutcome:
    """`stopped` is why the engine itself ended the process, if it did."""
    if exited.error:
        return AttemptOutcome("launch-failed", exited.error)
    result = reader.result
    if stopped and stopped.failure_class and (result is None or stopped.failure_class == "interrupted"):
        return AttemptOutcome(stopped.failure_class, _join(stopped.text, _last_words(reader, transcript)))
    if result is None:
        ending = how_it_ended(exited.code)
        if _signal_of(exited.code):  # Whatever it said last did not kill it.
            return AttemptOutcome("agent-killed", ending)
        if exited.code == 0:
            return AttemptOutcome("reply-unmarked", _join("exit 0 with no result", _last_words(reader, transcript)))
        failure_class: FailureClass = "agent-error" if transcript.frames else "launch-failed"
        return AttemptOutcome(failure_class, _join(ending, _last_words(reader, transcript)))
    if result.failure_class:
        return AttemptOutcome(result.failure_class, _join(excerpt(result.text), _streams(transcript)))

    status = _STATUS.fullmatch(result.text.strip().rpartition("\n")[2].strip())
    if status is None:
        reply = f"it ends: {excerpt(result.text)}" if result.text.strip() else "it is empty"
        return AttemptOutcome("reply-unmarked", _join(f"the reply has no STATUS line; {reply}", _streams(transcript)))
    if not status["done"]:
        why = excerpt(status["why"] or result.text)
        return (
            AttemptOutcome("review-rejected", why)
            if review
            else AttemptOutcome("agent-error", f"the agent gave up: {why}")
        )
    denied = f"it was denied {excerpt(', '.join(reader.denied))}" if reader.denied else None
    if stopped:
        return AttemptOutcome(None, _join("it had to be stopped after its result", denied))
    late = _join(f"after its result came {how_it_ended(exited.code)}", _streams(transcript)) if exited.code else None
    return AttemptOutcome(None, _join(late, denied) or None)


def how_it_ended(code: int | None) -> str:
    if (name := _signal_of(code)) is None:
        return f"exit {code}"
    return f"killed by {name}" if code and code < 0 else f"exit {code}, which means killed by {name}"


def _signal_of(code: int | None) -> str | None:
    """A shell or a launcher reports a child's death by signal N as 128 + N."""
    if code is None or not (code < 0 or 128 < code < 160):
        return None
    number = -code if code < 0 else code - 128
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
