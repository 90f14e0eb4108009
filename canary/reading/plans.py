"""Which tasks a plan's file has as done: by a Markdown box, or by a field of JSON."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from canary.history.records import parse

_TICKED_BOX = re.compile(r"^\s*(?:[-*+]|\d+[.)])?\s*\[[xX✓]\](.*)$", re.MULTILINE)
FLAGS_OF_DONE = ("done", "passes", "passed", "complete", "completed", "finished")
STATE_FIELDS = ("status", "state")
USUAL_STATES_OF_DONE = ("done", "passed", "complete", "completed", "finished", "closed")


def newly_ticked(before: str, after: str) -> list[str]:
    """The text of each entry that is done now, and was not before. One that was only rewritten adds none."""
    was_done, is_done = Counter(_ticked(before)), Counter(_ticked(after))
    rewritten = (was_done - is_done).total()
    return list((is_done - was_done).elements())[rewritten:]


def _ticked(text: str) -> list[str]:
    whole = parse(text)
    documents = [parse(line) for line in text.split("\n")] if whole is None else [whole]
    entries = [entry for document in documents for entry in _done_entries(document)]
    return [box.strip() for box in _TICKED_BOX.findall(text)] + entries


def _done_entries(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _done_entries(item)
    elif isinstance(value, dict):
        inner = [entry for item in value.values() for entry in _done_entries(item)]
        # A list of tasks may have a state of its own, which is no task's.
        if not inner and _is_done(value):
            yield json.dumps({key: item for key, item in value.items() if isinstance(item, str | int)})
        yield from inner


def _is_done(entry: dict[str, object]) -> bool:
    if any(entry.get(flag) is True for flag in FLAGS_OF_DONE):
        return True
    return any(is_state_of_done(entry.get(key)) for key in STATE_FIELDS)


def is_state_of_done(state: object) -> bool:
    return str(state).lower() in (*USUAL_STATES_OF_DONE, "success", "succeeded", "ok")
