"""Reads the file that `canary record` is given, and tells a session log from an agent's output and from neither."""

import re
from pathlib import Path

from canary.agents.persona import Frame
from canary.agents.recording import frames_in
from canary.agents.session_logs.claude_entries import is_claude_log
from canary.agents.session_logs.claude_turns import claude_turns
from canary.agents.session_logs.codex_turns import codex_turns, is_codex_rollout
from canary.agents.session_logs.rows import JsonLines, json_lines
from canary.agents.session_logs.turn import LoggedTurn
from canary.errors import InputError
from canary.spec.document import read_text
from canary.text.plain import shorten

_LOG_BYTES_MAX = 256 << 20  # A night's log is far larger than its scenario: most of it was never printed.
_SHOWN_CHARS_MAX = 80
_STARTS_AS_JSON = re.compile(r"""\s*(\{|\[\s*[\[\]{"\d])""")  # Prose may start with "[error]".
_WHAT_RECORD_TAKES = (
    "Name the output of `claude -p` or `codex exec`, a session log from ~/.claude/projects, "
    "a rollout file from ~/.codex/sessions, or the folder of a runplan run."
)


def read_recorded(path: Path) -> str:
    return read_text(path, "replace", _LOG_BYTES_MAX, "Keep only its last lines.")


def session_in(path: Path, lines: JsonLines) -> tuple[str, list[LoggedTurn]] | None:
    """If the file is a session log: whose it is, and its turns."""
    if is_claude_log(lines):
        beside = sorted((path.parent / path.stem / "subagents").glob("agent-*.jsonl"))
        agent, turns = "claude", claude_turns(lines, [json_lines(str(log), read_recorded(log)) for log in beside])
    elif is_codex_rollout(lines):
        agent, turns = "codex", codex_turns(lines)
    else:
        return None
    if not turns:
        raise InputError(f"{path}: no prompt went to the model, so there is nothing to replay. Name another session.")
    return agent, turns


def refuse_unknown_json(path: Path, text: str, lines: JsonLines) -> None:
    """Output may have frames that are new to us among those that we know, and prose may quote some JSON."""
    frames = frames_in(text)
    if any(map(_is_printed_by_a_cli, frames)):
        return
    is_named_so = path.suffix.lower() in (".jsonl", ".ndjson")
    if lines.rows and (is_named_so or len(lines.rows) > len(lines.other_places)):
        if len(lines.rows) == 1 and not frames and not is_named_so:
            return  # An agent that was asked for JSON has replied with it.
        place, fields = lines.rows[0]
    elif frames and _STARTS_AS_JSON.match(text):  # An array of frames, or one that is pretty-printed.
        place, fields = f"{path}:1", frames[0]
    elif is_named_so and _STARTS_AS_JSON.match(text):
        place = lines.other_places[0] if lines.other_places else f"{path}:1"
        raise InputError(f"{place}: this line is not a whole JSON object. {_WHAT_RECORD_TAKES}")
    else:
        return
    keys = shorten(", ".join(map(ascii, fields)), _SHOWN_CHARS_MAX) or "none"
    raise InputError(f"{place}: record does not know JSON of this shape (its keys: {keys}). {_WHAT_RECORD_TAKES}")


def _is_printed_by_a_cli(frame: Frame) -> bool:
    """Other programs too have a `type` of "result" or "user", so a second key has to fit."""
    kind = str(frame["type"])
    if kind in ("user", "assistant"):
        return isinstance(frame.get("message"), dict) and "parentUuid" not in frame  # Only a log's entry has that.
    if kind in ("system", "result"):
        return bool(frame.keys() & {"subtype", "is_error", "result"})
    return kind in ("control_response", "stream_event") or kind.startswith(("thread.", "turn.", "item."))
