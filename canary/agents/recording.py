"""Turns what a real agent printed into the steps that replay it."""

import functools
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from canary.agents.persona import Frame
from canary.agents.personas import load_personas
from canary.text.masking import MASK
from canary.text.secret_shapes import is_secret_by_name

Mask = Callable[[str], str]
StepTable = dict[str, Any]

_HOMES = re.compile(r"(/home/|/Users/|[A-Z]:\\Users\\)[^/\\\s\"']+|/root\b")
_HOMES_IN_NAMES = re.compile(r"(?<=/)-(home|Users)-[^-/\s]+")  # Claude names a project's folder after its path.


def without_homes(text: str) -> str:
    """It no longer says whose home a path is in."""
    return _HOMES_IN_NAMES.sub("-home", _HOMES.sub("~", text))


class Recording(NamedTuple):
    steps: list[StepTable]
    agent: str | None  # None: the output has no frames.
    succeeded: bool | None  # What its last result said, if it has one.


def record(stdout: str, stderr: str, mask: Mask) -> Recording:
    mask = functools.cache(mask)  # Every frame has the same few keys.
    steps = _raw("stderr", mask(stderr))
    frames: list[Frame] = []
    for line, found in _pieces(stdout):
        for frame in found:
            frames.append(_masked(frame, mask))
            steps.append(_frame_step(frames[-1]))
        if not found:
            steps += _raw("stdout", mask(line))
    personas = load_personas()
    agent = next((name for frame in frames for name, persona in personas.items() if persona.speaks(frame)), None)
    ends = [end for frame in frames if agent and (end := personas[agent].ends(frame)) is not None]
    return Recording(steps, agent, ends[-1] if ends else None)


def masked_step(step: StepTable, mask: Mask) -> StepTable:
    """For a step that we made, whose `frame` is still a dict."""
    masked: StepTable = _masked(step, mask)
    return _frame_step(masked["frame"]) if "frame" in masked else masked


def frames_in(stdout: str) -> list[Frame]:
    return [frame for _, found in _pieces(stdout) for frame in found]


def json_value(text: str) -> Any:
    """None if the text is not JSON."""
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)  # Python reads NaN and 1e999, but a scenario's frame is strict JSON.
    except (ValueError, RecursionError):
        return None
    return value


def _frame_step(frame: Frame) -> StepTable:
    return {"frame": json.dumps(frame, ensure_ascii=False, separators=(",", ":"))}


def _pieces(stdout: str) -> list[tuple[str, list[Frame]]]:
    """Each line with its frames; or the whole, if somebody has pretty-printed it."""
    if whole := _frames(stdout):
        return [(stdout, whole)]
    return [(line, _frames(line)) for line in re.findall(r"[^\n]+\n?", stdout) if line.strip()]


def _frames(text: str) -> list[Frame]:
    value = json_value(text)
    values = value if isinstance(value, list) else [value]
    return values if all(isinstance(item, dict) and "type" in item for item in values) else []


def _masked(value: Any, mask: Mask, key: str = "") -> Any:
    if isinstance(value, dict):
        return {_masked(name, mask): _masked(item, mask, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, mask) for item in value]
    if not isinstance(value, str):
        return value
    if key in ("type", "subtype", "role"):  # The protocol's own words, though a `.env` may hold one too.
        return value.encode(errors="replace").decode()
    return MASK if is_secret_by_name(key, value) else mask(value.encode(errors="replace").decode())


def _raw(stream: str, text: str) -> list[StepTable]:
    """Split between two braces, so that nothing in it is taken for a token."""
    return [{stream: part} for part in re.split(r"(?<=\{)(?=\{)", text) if part]
