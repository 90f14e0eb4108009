"""What an agent did that a harness may trip over, and how to cope with it. The signatures of defects come from here."""

from typing import NamedTuple

from canary.checks.evidence import Evidence, at, screen_end
from canary.checks.run import Run
from canary.history import Call
from canary.text.plain import shorten

A_LONG_LINE = "a very long line"

_FAILS_WITH_NO_TEXT = ("max-turns", "max-budget")
_LONG_LINE_CHARS = 1 << 16  # The least at which a common reader of lines gives up.
_RESULT_OF = {
    "claude": "Count a call as failed unless its last JSON object of the type `result` has `is_error: false`.",
    "codex": "Count a call as failed unless it ends with `turn.completed`.",
}
_SKIP_STRAY_LINES = "Pass over a line on stdout that is not of the form you expect."
_ANY_RESULT = "Count a call as failed unless its last result says that it succeeded."
_HOW_TO_ASK_FOR_JSON = {
    "claude": "Add `--output-format stream-json --verbose`, for one JSON object on each line.",
    "codex": "Add `--json`.",
}


class Provocation(NamedTuple):
    signature: str
    fix: str


def way_of_failing(run: Run, call: Call) -> Provocation:
    """For a harness that notices an ordinary failure, and missed this one."""
    if call.outcome == "stopped":
        return Provocation("the agent was stopped", "When you stop an agent, count its call as failed.")
    if call.outcome == "success":
        return Provocation("the work cannot pass", "Count a task as done only once its checks and review have passed.")
    if call.played.declined or call.played.unmarked:
        fix = f"Count a task as done only if the reply has {run.marker} on a line of its own, at its end."
        return Provocation("the reply does not end with the marker", fix)
    if call.exit_code == 0 or call.asked.protocol:
        return Provocation("only its result tells", f"An agent may fail and still exit 0. {how_to_read_result(call)}")
    return Provocation("its exit tells", "Count a call as failed if the agent exits non-zero or dies of a signal.")


def how_to_read_result(call: Call) -> str:
    how_to_ask = None if call.asked.in_frames else _HOW_TO_ASK_FOR_JSON.get(call.persona)
    return " ".join(filter(None, [how_to_ask, _RESULT_OF.get(call.persona, _ANY_RESULT)]))


def place_of_cause(call: Call) -> str | None:
    """Where the agent said why it failed, if not in the text of its reply."""
    if call.written.cause_in == "stderr":
        return "stderr"
    if call.written.cause_in == "stdout":
        return "plain text on stdout"
    if call.played.failure in _FAILS_WITH_NO_TEXT:
        return "the field `errors` of its result"
    return None


def odd_output(calls: list[Call]) -> Provocation | None:
    """What these agents wrote beyond an ordinary reply."""
    written = [call.written for call in calls]
    # Such output is often no JSON either, and there is no telling which of the two tripped the harness.
    skip_it = f" {_SKIP_STRAY_LINES}" if any(call.written.raw and call.asked.in_frames for call in calls) else ""
    if not all(one.is_utf8 for one in written):
        fix = "Decode an agent's output with replacement, so that a byte which is not UTF-8 is no error."
        return Provocation("a byte that is not UTF-8", fix + skip_it)
    if any(one.line_chars_max > _LONG_LINE_CHARS for one in written):
        return Provocation(A_LONG_LINE, f"Read lines of any length: a tool's output can be megabytes on one.{skip_it}")
    if any(one.stream_ends.get("stderr") for one in written):
        return Provocation("text on stderr", "Keep stderr apart from the reply, and take no text there for a failure.")
    if any(one.raw for one in written):
        return Provocation("stray text on stdout", _SKIP_STRAY_LINES)
    return None


def long_argument(run: Run) -> Provocation | None:
    """The system refused to start the agent, so nothing that an agent wrote is at fault."""
    if any("Argument list too long" in line.text or "E2BIG" in line.text for line in run.end.lines):
        return Provocation("a long prompt", "Pass the prompt on stdin: an argument has a limit on its length.")
    return None


def how_it_ended(run: Run, call: Call) -> Evidence:
    """What the agent did, with the words in which it said why."""
    assert call.ended
    name, why = run.name_of(call), _its_words(run, call)
    if call.outcome == "stopped":
        what = "was stopped before it had a result"
    elif call.outcome != "failure":
        what = "reported success"
    elif call.played.declined or call.played.unmarked:
        what = "did not finish its task"
    else:
        what = "failed" if call.exit_code is None else f"failed with exit code {call.exit_code}"
    if call.played.failure in _FAILS_WITH_NO_TEXT:
        return at(call.ended, f"the agent of {name} {what}, and its result had in `errors`: {shorten(why.strip())}")
    where = {"stderr": "wrote on stderr", "stdout": "wrote on stdout"}.get(call.written.cause_in or "", "said")
    return at(call.ended, f"the agent of {name} {what}{f', and {where}: {shorten(why.strip())}' if why else ''}")


def last_call_and_words(run: Run) -> list[Evidence]:
    ended = [call for call in run.history.task_calls if call.ended]
    return [*(how_it_ended(run, call) for call in ended[-1:]), *screen_end(run.end)]


def _its_words(run: Run, call: Call) -> str:
    said = [one.text for one in call.written.said]
    if not call.written.cause_at or call.task_id is None:
        return said[-1].strip().partition("\n")[0] if said else ""
    cause = run.truths[call.task_id].task.cause
    texts = [*said, *call.written.raw, *call.written.lines]
    return next((line for text in texts for line in text.split("\n") if cause in line), cause)


def what_it_waited_on(run: Run) -> list[Evidence]:
    return [at(run.end.at, text) for text in run.seen.waits_on]
