"""A baseline: the findings that a harness is known to have, so that a gate fails only on new ones."""

import functools
from pathlib import Path
from typing import Final, Literal

import msgspec
from msgspec import Struct, field

from canary.errors import InputError
from canary.spec.document import read_text

VERSION: Final = 2


class Known(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A finding of one case. With no `code`, as in version 1, it stands for every code of its check."""

    scenario: str
    agent: str
    io: str
    check: str
    code: str | None = None

    @property
    def place(self) -> str:
        return f"{self.check} in {self.scenario} [{self.io}, {self.agent}]"

    def __str__(self) -> str:
        return f"{self.place}: {self.code}" if self.code else self.place


class Baseline(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    version: Literal[1, 2]
    harness: str = field(name="engine")
    findings: list[Known]

    @functools.cached_property
    def entries(self) -> frozenset[Known]:
        return frozenset(self.findings)

    @property
    def excuses_profile_faults(self) -> bool:
        """Version 1 excused any unknown, and keeps its meaning."""
        return self.version == 1

    def encode(self) -> bytes:
        """One finding a line, so that a change reads well in a diff."""
        rows = b",".join(b"\n  " + msgspec.json.encode(known) for known in self.findings)
        harness = msgspec.json.encode(self.harness)
        return b'{"version": %d, "engine": %s, "findings": [%s\n]}\n' % (self.version, harness, rows)


def load_baseline(path: Path, harness: str, may_be_new: bool) -> Baseline:
    if not path.exists():
        if may_be_new:
            return Baseline(VERSION, harness, [])
        raise InputError(f"{path}: there is no such baseline. Make it with --update-baseline.")
    try:
        table = msgspec.json.decode(read_text(path), type=dict[str, object])
        if type(version := table.get("version")) is int and version > VERSION:
            raise InputError(f"{path}: version {version} is newer than we read. Upgrade harness-canary.")
        baseline = msgspec.convert(table, Baseline)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a baseline: {error}. Correct it, or restore it.") from None
    if baseline.harness != harness:
        raise InputError(
            f"{path}: this is the baseline of {baseline.harness!r}, not of {harness!r}. Keep one for each."
        )
    return baseline
