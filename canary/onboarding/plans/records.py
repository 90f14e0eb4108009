"""A plan as a list of records, in JSON, JSON lines or YAML. An open task of the user's is the model for ours."""

import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from canary.history.records import parse
from canary.onboarding.draft import escaped, literal
from canary.onboarding.plans.fields import Fields, Record
from canary.onboarding.plans.plan import ENTRY_CHARS_MIN, Plan, for_each_task
from canary.spec.profile import Ticks

_DEPTH_MAX = 3  # Of the list in its document.
_TASKS = "CANARYTASKS"  # Stands for the list while the rest of the document is written.
_SLOT = re.compile(r'"?CANARYSLOT(\d+)X"?')


class _Found(NamedTuple):
    records: list[Any]
    document: object  # With `[_TASKS]` in the place of the list.


def read(name: str, text: str, asked: str, code: str) -> Plan | None:
    kind, document = _load(name, text)
    found = max(_lists_in(document, _DEPTH_MAX), key=_how_like_tasks, default=None)
    if found is None or not _has_words(found):
        return None
    fields = Fields([item for item in found.records if isinstance(item, dict)], asked)

    def template(with_verify: bool) -> str:
        record, slots = fields.model(with_verify)
        written = _as_yaml(found, record, text) if kind == "yaml" else _as_json(found, record, kind == "lines", text)
        return _SLOT.sub(lambda slot: slots[int(slot[1])], written)

    entries = [value for item in found.records for value in _texts_in(item) if len(value) >= ENTRY_CHARS_MIN]
    ticks = [_ticks(name, kind, *change) for change in fields.changes_when_done(f"{code}\n{asked}")]
    return Plan(
        name, entries, template(False), ticks=ticks, template_with_verify=template(True) if fields.verify else ""
    )


def _load(name: str, text: str) -> tuple[str, object]:
    rows = [line for line in text.splitlines() if line.strip()]
    is_one_document = len(rows) == 1 and name.endswith(".json")
    if rows and not is_one_document and all(isinstance(parse(row), dict) for row in rows):
        return "lines", [parse(row) for row in rows]
    if not name.lower().endswith((".yaml", ".yml")):
        return "json", parse(text)
    try:
        # An alias can make a small file into a huge document, and a plan needs none.
        has_alias = any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text))
        return "yaml", None if has_alias else json.loads(json.dumps(yaml.safe_load(text), default=str))
    except (yaml.YAMLError, ValueError, TypeError, RecursionError):
        return "yaml", None


def _lists_in(value: object, depth: int) -> Iterator[_Found]:
    if isinstance(value, list) and value and all(isinstance(item, dict | str) for item in value):
        yield _Found(value, [_TASKS])
    elif isinstance(value, dict) and depth:
        for key, item in value.items():
            yield from (_Found(inner.records, {**value, key: inner.document}) for inner in _lists_in(item, depth - 1))


def _how_like_tasks(found: _Found) -> tuple[bool, bool, int]:
    return _has_words(found), isinstance(found.records[0], dict), len(found.records)


def _has_words(found: _Found) -> bool:
    """A task says what to do, in words."""
    return any(" " in text for item in found.records for text in _texts_in(item))


def _texts_in(item: object) -> list[str]:
    values = item.values() if isinstance(item, dict) else [item]
    flat = (one for value in values for one in (value if isinstance(value, list) else [value]))
    return [value.strip() for value in flat if isinstance(value, str)]


def _as_json(found: _Found, record: Record | str, is_lines: bool, original: str) -> str:
    """A harness that reads its plan with grep needs each record on one line, if the user's are."""
    one_line = literal(json.dumps(record, ensure_ascii=False, separators=(", ", ": " if '": ' in original else ":")))
    if is_lines:
        return for_each_task(f"{one_line}\n")
    head, _, tail = json.dumps(found.document, indent=2, ensure_ascii=False).partition(f'"{_TASKS}"')
    indent = " " * (len(head) - len(head.rstrip(" ")))
    spread = literal(json.dumps(record, indent=2, ensure_ascii=False))
    entry = textwrap.indent(one_line if re.search(r'^\s*\{ ?".*\},?\s*$', original, re.MULTILINE) else spread, indent)
    entries = for_each_task(entry + '{{ "," if not loop.last }}\n')
    return literal(head.rstrip(" ")) + entries + literal(tail.removeprefix("\n")) + "\n"


def _as_yaml(found: _Found, record: Record | str, original: str) -> str:
    """With the list indented as the user's is."""
    head, _, tail = _yaml(found.document).partition(f"- {_TASKS}\n")
    indents = re.findall(r"^( *)- ", original, re.MULTILINE)
    indent = max(indents[0] if indents else "", " " * (len(head) - len(head.rstrip(" "))))
    return literal(head.rstrip(" ")) + for_each_task(literal(textwrap.indent(_yaml([record]), indent))) + literal(tail)


def _yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=float("inf"))


def _ticks(name: str, kind: str, key: str, done: str | bool) -> Ticks:
    """Any other state counts as open, since the harness may have set one such as `in_progress`."""
    if kind == "yaml":
        value = json.dumps(done).strip('"')
        return Ticks(literal(name), rf"""\b{escaped(key)}: ++(?!["']?{escaped(value)}\b).+""", f"{key}: {value}")
    value = json.dumps(done)
    return Ticks(literal(name), rf'(?<="{escaped(key)}":) *+(?!{escaped(value)})(?:"[^"]*"|\w+)', f" {value}")
