"""Compares the stub's output with a real CLI's: exit code, order of frames, and the fields that harnesses read."""

import json
import re

from support.common import SHARED

CAPTURES = SHARED / "wire/captures"

EXACT = {"type", "subtype", "is_error", "role", "status", "kind", "name", "num_turns", "terminal_reason", "aborted"}
EXACT |= {"api_error_status", "error_status", "state"}
WORDS = {"text", "result", "message", "error"}  # Messages go on to name hosts and sizes, so only their start counts.
FREE = {"modelUsage", "tools", "response", "input", "tool_input", "tool_use_result", "usage"}


def index():
    return {
        f"{entry['cli']}/{entry['situation']}": entry for entry in json.loads((CAPTURES / "index.json").read_text())
    }


def read_capture(name):
    return index()[name], *((CAPTURES / f"{name}.{stream}").read_text() for stream in ("stdout", "stderr"))


def frames(stdout):
    values = [json.loads(line) for line in stdout.splitlines() if line.startswith(("{", "["))]
    return [frame for value in values for frame in (value if isinstance(value, list) else [value])]


def types(stdout):
    return [(frame["type"], frame.get("subtype")) for frame in frames(stdout)]


def differences(ours, real):
    """Each is (exit code, stdout, stderr)."""
    found = [f"exit {ours[0]}, real {real[0]}"] * (ours[0] != real[0])
    if types(ours[1]) != types(real[1]):
        return [*found, f"frames {types(ours[1])}, real {types(real[1])}"]
    if types(real[1]):
        found += _fields(frames(ours[1]), frames(real[1]), "")
    elif _start(ours[1]) != _start(real[1]) or ours[1].endswith("\n") != real[1].endswith("\n"):
        found.append(f"stdout {ours[1]!r}, real {real[1]!r}")
    theirs = iter(_lines(real[2]))  # The real one may say more; ours must say nothing else, and in the same order.
    if not all(line in theirs for line in _lines(ours[2])) or (real[0] and bool(ours[2]) != bool(real[2])):
        found.append(f"stderr {ours[2]!r}, real {real[2]!r}")
    return found


def _start(text):
    return re.sub(r"\d[\d:.TZ-]{9,}|/\S*", "", text).strip()[:18]


def _lines(stderr):
    return [
        _start(line.partition(": ")[0] if line[:1].islower() else line)
        for line in stderr.splitlines()
        if not line.isdigit()
    ]


def _fields(ours, real, key):
    if isinstance(ours, dict) and isinstance(real, dict) and key not in FREE:
        odd = (ours.keys() - real.keys()) | {
            name for name in (real.keys() & (EXACT | WORDS)) - ours.keys() if real[name]
        }
        yield from (f"{key}.{name} is in only one" for name in sorted(odd))
        for name in ours.keys() & real.keys():
            yield from _fields(ours[name], real[name], name) if name != "delta" else ()
    elif isinstance(ours, list) and key not in FREE:
        if len(ours) != len(real):
            yield f"{key} has {len(ours)} entries, real {len(real)}"
        for mine, theirs in zip(ours, real, strict=False):
            yield from _fields(mine, theirs, key)
    elif (key in EXACT and ours != real) or (key in WORDS and _start(str(ours)) != _start(str(real))):
        yield f"{key} is {ours!r}, real {real!r}"
