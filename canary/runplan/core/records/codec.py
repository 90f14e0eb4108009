"""Records to journal lines and back. Writing fails closed; reading takes what older and newer releases wrote."""

import re
from typing import Any

import msgspec

from canary.runplan.core.errors import RunplanError
from canary.runplan.core.records import events
from canary.runplan.core.records.events import KINDS, Event, Record
from canary.runplan.core.records.masking import Secrets
from canary.runplan.core.text import CUT, timestamp

PAYLOAD_BYTES_MAX = 8192
_WALL_MS_MAX = 1e14  # In the year 5138. Much later, and `datetime` cannot hold it.

_DECODER: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Record)
_NAMES = frozenset(KINDS.values())


class RefusedRecord(Exception):
    """runplan tried to write something that the format does not allow: a bug of ours."""


def encode(record: Event) -> bytes:
    kind = KINDS.get(type(record))
    if kind is None:
        raise RefusedRecord(f"undeclared journal event kind: {type(record).__name__}")
    if record.seq < 1 or not record.ts or not record.run_id:
        raise RefusedRecord(f"{kind} lacks its seq, ts or runId")
    if kind.startswith("attempt.") and not getattr(record, "attempt_id", None):
        raise RefusedRecord(f"{kind} lacks its attemptId")
    line = msgspec.json.encode(record)
    try:
        _DECODER.decode(line)  # Constructors check no types.
    except msgspec.ValidationError as error:
        raise RefusedRecord(f"{kind}: {error}") from None
    return line + b"\n"


def fit(event: Event, secrets: Secrets) -> Event:
    """The event as it may be stored: no secret, no lone surrogate, and no text over the cap."""
    try:
        text = msgspec.json.encode(event).decode()
        if len(text.encode()) <= PAYLOAD_BYTES_MAX and secrets.mask(text) == text:
            return event
    except UnicodeEncodeError:
        pass
    truncated: list[str] = []

    def clean(value: Any, name: str) -> Any:
        if isinstance(value, msgspec.Struct):
            fields = msgspec.structs.fields(value)
            changes = {f.name: clean(getattr(value, f.name), name or f.encode_name) for f in fields}
            return msgspec.structs.replace(value, **changes)
        if isinstance(value, dict):
            return {key: clean(item, name) for key, item in value.items()}
        if isinstance(value, list):
            return [clean(item, name) for item in value]
        if not isinstance(value, str) or name in _STRUCTURAL:
            return value
        data = secrets.mask(value).encode(errors="replace")
        if len(data) <= PAYLOAD_BYTES_MAX or name == "outputTail":  # That one has its own bound, in characters.
            return data.decode()
        truncated.append(name)
        return data[: PAYLOAD_BYTES_MAX - len(CUT.encode())].decode(errors="ignore") + CUT

    cleaned: Event = clean(event, "")
    return msgspec.structs.replace(cleaned, truncated=sorted(set(truncated))) if truncated else cleaned


# The fold steers by these, so they stay whole even when a "secret" happens to be a word in them.
_STRUCTURAL = {"ts", "runId", "key", "taskId", "attemptId", "approvalId", "tasks", "failureClass", "phase", "action"}
_STRUCTURAL |= {"server", "mcpServers", "binding", "seat", "branch", "commit", "baseCommit", "logPath"}
_STRUCTURAL |= {"onto", "obstacle", "retryFrom"}


def decode(line: bytes) -> Event | None:
    """The record on one whole line, or None for a kind that this version does not know.

    Raises ValueError when the line is no record.
    """
    try:
        record: Event | None = _DECODER.decode(line)
    except msgspec.ValidationError:
        record = _decode_foreign(line)
    except RecursionError:
        raise ValueError("nested too deeply") from None
    if type(record) is events.RunStarted and record.version > events.FORMAT_VERSION:
        problem = f"the journal has format version {record.version}; this runplan reads up to {events.FORMAT_VERSION}"
        raise RunplanError(problem, "Upgrade harness-canary.")
    return record


def decode_all(lines: bytes) -> list[Event] | None:
    """Many whole lines at once, which is faster; or None if any of them needs `decode`'s care."""
    try:
        records = _DECODER.decode_lines(lines)
    except (ValueError, RecursionError):
        return None
    is_plain = len(records) == lines.count(b"\n") and events.RunStarted not in set(map(type, records))
    return records if is_plain else None


def _decode_foreign(line: bytes) -> Event | None:
    fields = msgspec.json.decode(line, type=dict[str, Any])
    if not isinstance(fields.get("kind"), str):
        raise ValueError("the record has no kind")
    if fields["kind"] not in _NAMES:
        return None
    if fields.get("taskId") is None:
        fields["taskId"] = fields.get("task")
    if isinstance(fields.get("ts"), int | float):
        fields["ts"] = timestamp(fields["ts"]) if 0 <= fields["ts"] < _WALL_MS_MAX else None
    while True:  # A value of a shape that we do not know is missing data, and no reason to lose the record.
        try:
            record: Event = msgspec.convert(fields, Record)
            return record
        except msgspec.ValidationError as error:
            if not (odd := re.search(r"at `\$\.(\w+)", str(error))) or odd[1] not in fields:
                raise
            del fields[odd[1]]
