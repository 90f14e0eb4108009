"""Refuses a wrong step, in a scenario or in a role of a profile."""

import json
import re
from zoneinfo import ZoneInfo

import msgspec

from canary.errors import nearest
from canary.spec.document import Document, Keys
from canary.spec.scenario import ACTIONS, LIMITS_THAT_RESET, MODIFIERS, TOKENS, Act, Step

STEP_CHARS_MAX = 8 << 20
_FRAME_CHARS = 512  # About what a persona wraps around each text that it says.

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")

_ACTS = [[act, *more] for act in ("ctrl-c", "sigint", "sigterm", "sigkill") for more in ([], ["restart"])]
_ACTS += [[act, act] for act in ("ctrl-c", "sigint", "sigterm")]
_ACTS += [["sigkill", "tear-journal"], ["sigkill", "tear-journal", "restart"], ["close-stdout"]]


def check_steps(document: Document, keys: Keys, steps: list[Step]) -> None:
    for index, step in enumerate(steps):
        here = (*keys, index)
        if mistake := _mistake_in(step):
            raise document.error(here, mistake)
        action = step.actions[0]
        if action in ("exit", "signal", "hang") and index < len(steps) - 1:
            raise document.error((*keys, index + 1), f"no step can follow `{action}`. Move or remove it.")
        for path in (step.write, step.remove):
            if path is not None:
                document.check_path(here, path)
        if _chars_written(step) > STEP_CHARS_MAX:
            raise document.error(here, f"the step writes over {STEP_CHARS_MAX >> 20} MiB. Lower `times`.")
        check_placeholders(document, here, step.texts)


def _mistake_in(step: Step) -> str | None:
    """What is wrong with a step by itself, and how to mend it."""
    if len(step.actions) != 1:
        return f"it has {' and '.join(step.actions) or 'no action'}. Give each step one of: {', '.join(ACTIONS)}."
    action = step.actions[0]
    for name in MODIFIERS:
        if getattr(step, name) is not None and name not in ACTIONS[action][0]:
            return f"`{name}` does not go with `{action}`. Remove it."
    return mistake_in_acts(step.then or []) or _mistake_in_its_reset(step) or _mistake_in_its_values(step, action)


def _mistake_in_its_reset(step: Step) -> str | None:
    if step.resets_in and step.fail not in LIMITS_THAT_RESET:
        return f"only these limits reset: {', '.join(LIMITS_THAT_RESET)}. Choose one, or remove `resets_in`."
    if step.zone and not step.resets_in:
        return "`zone` is that in which a reset is told. Add `resets_in`, or remove it."
    if step.zone and not is_zone(step.zone) and is_zone("Etc/UTC"):
        return f'{step.zone!r} is no time zone. Name one such as "America/New_York".'
    return None


def _mistake_in_its_values(step: Step, action: str) -> str | None:
    if step.frame is not None and not _is_json_object(step.frame):
        return "the frame is not a JSON object. Correct it."
    if step.call_tool and step.text and not _is_json_object(step.text):
        return "the tool's arguments are not a JSON object. Correct `text`."
    if step.output is True or (
        step.output_json and "{%" not in step.output_json and not _is_json_object(step.output_json)
    ):
        return "`output` must be a table, a JSON object in a text, or `false`. Correct it."
    if step.output is not None and step.result == "error":
        return "an error has no `output`. Remove it."
    if "\0" in (step.run or ""):
        return "the line holds a NUL character. Remove it."
    if getattr(step, action) is False:
        return f"`{action} = false` does nothing. Remove the step."
    return None


def mistake_in_acts(then: list[Act]) -> str | None:
    if then and then not in _ACTS:
        return f"the runner cannot act in that order. Choose from: {', '.join(json.dumps(acts) for acts in _ACTS)}."
    return None


def _chars_written(step: Step) -> int:
    once = sum(map(len, step.texts))
    if step.say is not None:
        once += _FRAME_CHARS
    return once * (step.times or 1)


def _is_json_object(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=dict[str, object])
    except (ValueError, RecursionError):
        return False
    return True


def check_placeholders(document: Document, keys: Keys, texts: list[str]) -> None:
    for text in texts:
        for name in PLACEHOLDER.findall(text):
            if name.lower() not in TOKENS:
                raise document.error(keys, f"there is no token {name!r}. {nearest(name, TOKENS)}")


def is_zone(name: str) -> bool:
    """A small container may know none."""
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return False
    return True
