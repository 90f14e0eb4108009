"""Tells a prose record of a plan from an instruction to runplan that has the wrong type. It is told the plan's keys."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from canary.runplan.core.errors import RunplanError
from canary.runplan.core.inputs.settings import Money, Settings

_DESCRIBING_KEYS = {"id", "desc", "slug", "version", "acceptance"}  # They only name or describe, as prose does.
_TEXT_KEYS = {"text", "note", "verbatim", "description", "title", "what", "why", "reason", "path", *_DESCRIBING_KEYS}
_VERIFY_KEYS = {"checks", "verify"}
_COMMAND_KEYS = {"setup", *_VERIFY_KEYS}  # A command is several words too, so it cannot be told from a sentence.

# Types that promise an effect, though no key has their name.
_SETTING_TYPES = {"config", "configuration", "setting", "option", "default", "runplan", "limit", "agent", "model"}
_COMMAND_TYPES = {"gate", "test", "lint", "command", "verification"}

_KEEP_AS_PROSE = 'If it is only for the agents to read, write it as {"type": "note", "text": "..."}.'
_ONE_ON_EACH_LINE = "Give each task, and the meta record, a line of its own."
_MOVE_COMMANDS = 'Put the commands in "checks" of the record of type "meta", or in "verify" of a task.'
_MOVE_SETTINGS = 'Put a setting of the plan in the record of type "meta", and any other in runplan.toml.'


class ProseRules:
    def __init__(self, meta_keys: Iterable[str], task_keys: Iterable[str]) -> None:
        homes = {
            **dict.fromkeys(Settings.__struct_fields__ + Money.__struct_fields__, "runplan.toml"),
            **dict.fromkeys(task_keys, 'a record of type "task"'),
            **dict.fromkeys(meta_keys, 'the record of type "meta"'),
        }
        self._advice = {key: f'Move it to {home}, as "{key}".' for key, home in homes.items()}
        self._keys_by_stem = {_stem(key): key for key in homes if key not in _DESCRIBING_KEYS}

    def refuse_instruction(self, kind: str, record: dict[str, Any], place: str) -> None:
        if found := self._instruction_in_keys(record) or self._instruction_in_type(kind, record):
            what, advice = found
            problem = f"a record of type {kind!r} is only text for the prompts, so {what} would have no effect"
            raise RunplanError(f"{place}: {problem}", advice, _KEEP_AS_PROSE)

    def _instruction_in_keys(self, record: dict[str, Any]) -> tuple[str, str] | None:
        for spelled, value in _pairs(record):
            if _is_a_nested_record(spelled, value):
                return "the records inside it", _ONE_ON_EACH_LINE
            key = self._keys_by_stem.get(_stem(spelled))
            if key is None or value is None:
                continue
            # In "review": "Ann has read it", the key is an ordinary word.
            is_a_sentence = isinstance(value, str) and len(value.split()) > 1
            if is_a_sentence and key not in _COMMAND_KEYS and "_" not in spelled:
                continue
            return f"its key {spelled!r}", self._advice[key]
        return None

    def _instruction_in_type(self, kind: str, record: dict[str, Any]) -> tuple[str, str] | None:
        stem = _stem(kind)
        key = self._keys_by_stem.get(stem)
        if _is_a_nested_record(kind, next((value for value in record.values() if isinstance(value, list)), None)):
            return "the records inside it", _ONE_ON_EACH_LINE
        if key in _VERIFY_KEYS:
            return "its commands", _MOVE_COMMANDS
        # {"type": "review", "text": "Mind the names."} is prose, and {"type": "review", "enabled": false} is not.
        data = next((name for name in record if name.strip().lower() not in _TEXT_KEYS), None)
        if data is None:
            return None
        if key is not None:
            return f"its key {data!r}", self._advice[key]
        if stem in _COMMAND_TYPES:
            return f"its key {data!r}", _MOVE_COMMANDS
        if stem in _SETTING_TYPES:
            return f"its key {data!r}", _MOVE_SETTINGS
        return None


def _stem(name: str) -> str:
    """The same for `budget_usd`, `budgetUSD` and `budget`, and for `checks`, `check` and `meta.checks`."""
    letters = re.sub(r"[\W_]", "", name.rpartition(".")[2].lower())
    return letters.removesuffix("usd").removesuffix("s")


def _is_a_nested_record(key: str, value: object) -> bool:
    if _stem(key) == "type":
        return isinstance(value, str) and value.strip().lower() in ("task", "meta")
    if _stem(key) == "task" and isinstance(value, list):
        return any(isinstance(item, dict) for item in value)  # A list of ids only refers to tasks.
    return False


def _pairs(record: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Each key with its value, at any depth."""
    items: list[object] = [record]
    while items:
        item = items.pop()
        if isinstance(item, dict):
            yield from item.items()
            items += item.values()
        elif isinstance(item, list):
            items += item
