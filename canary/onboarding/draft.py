"""A profile in the making, for `canary init`. It never changes: each thing that is learned gives a new one."""

import dataclasses
import re
from dataclasses import dataclass, field
from typing import Any, Self

from msgspec.structs import replace

from canary.spec import ProfileFile
from canary.spec.profile import Edit
from canary.spec.version import VERSION

# A loop makes one call for each task. A harness with a plan may retry, and its limit must leave room for that.
_LIMIT_FOR = {"iterations": "{{ calls }}", "tasks": "{{ calls * 4 }}"}
DEFAULT_KEYS = ProfileFile(VERSION, "default", ["none"], "iterations")
VALUE = "\0"  # Where a limit's number goes.


def literal(text: str) -> str:
    """A template that gives `text`."""
    return re.sub(r"\{[{%]|\{##", lambda match: f"{{{{ {match[0]!r} }}}}", text)


def escaped(text: str) -> str:
    """A regex that matches `text`, as a person would write it: with bare spaces and hyphens."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


@dataclass(frozen=True)
class Limit:
    """One way to tell a harness how many calls it may make. `VALUE` stands in its command, variable or edit."""

    described: str
    command: list[str] | None = None
    variable: str | None = None
    edit: Edit | None = None

    def put_in(self, file: ProfileFile, value: str) -> ProfileFile:
        if self.command:
            return replace(file, command=[word.replace(VALUE, value) for word in self.command])
        if self.variable:
            return replace(file, env={**file.env, self.variable: value})
        assert self.edit
        return replace(file, edit=[*file.edit, replace(self.edit, put=self.edit.put.replace(VALUE, value))])


@dataclass(frozen=True)
class Draft:
    keys: ProfileFile  # Without the limit.
    limit: Limit | None = None
    plan: str | None = None  # The file or folder that is made from each scenario's tasks.
    source_lines: dict[str, list[str]] = field(default_factory=dict)  # By key of [terminal], what it was learned from.
    work_prompts: tuple[str, ...] = ()  # These count against its limit, so they are no side calls, however they look.

    @property
    def file(self) -> ProfileFile:
        return self.limit.put_in(self.keys, _LIMIT_FOR[self.keys.work]) if self.limit else self.keys

    def but(self, **fields: Any) -> Self:
        return dataclasses.replace(self, **fields)

    def with_keys(self, **keys: Any) -> Self:
        return self.but(keys=replace(self.keys, **keys))

    def with_agent(self, **keys: Any) -> Self:
        return self.with_keys(agent=replace(self.keys.agent, **keys))

    def limited_to(self, limit: Limit, calls: int) -> Self:
        return self.but(keys=limit.put_in(self.keys, str(calls)), limit=None)
