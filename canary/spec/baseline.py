"""A baseline: the findings that an engine is known to have, so that a gate fails only on new ones."""

import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Final, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from canary.errors import InputError
from canary.findings.result import PROFILE_FAULT, Finding, Result, Verdict
from canary.spec.document import read_text

VERSION: Final = 2


class Known(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A finding of one case. With no `code`, as in version 1, it stands for every code of its check."""

    scenario: str
    agent: str
    io: str
    check: str
    code: str | None = None

    @classmethod
    def of(cls, result: Result, check: str, code: str | None = None) -> "Known":
        return cls(result.scenario, result.agent, result.io, check, code)

    @property
    def place(self) -> str:
        return f"{self.check} in {self.scenario} [{self.io}, {self.agent}]"

    def __str__(self) -> str:
        return f"{self.place}: {self.code}" if self.code else self.place


class Baseline(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    version: Literal[1, 2]
    engine: str
    findings: list[Known]

    @functools.cached_property
    def _entries(self) -> set[Known]:
        return set(self.findings)

    def knows(self, result: Result, check: str, code: str) -> bool:
        listed = Known.of(result, check, code) in self._entries or Known.of(result, check) in self._entries
        return listed and self._may_excuse(code)

    def knows_anywhere(self, check: str, code: str) -> bool:
        listed = any(entry.check == check and entry.code in (code, None) for entry in self.findings)
        return listed and self._may_excuse(code)

    def _may_excuse(self, code: str) -> bool:
        """A fault of the profile keeps a check from judging. Version 1 excused any unknown, and keeps its meaning."""
        return code != PROFILE_FAULT or self.version == 1

    def mended(self, results: list[Result]) -> list[Known]:
        """A case that was not run says nothing about its entries."""
        judged = {Known.of(result, finding.check): (result, finding) for result in results for finding in result.checks}
        mended = []
        for entry in _in_order(self._entries):
            seen = judged.get(replace(entry, code=None))
            if seen and self._is_mended(entry, *seen):
                mended.append(entry)
        return mended

    def _is_mended(self, entry: Known, result: Result, finding: Finding) -> bool:
        if finding.verdict is Verdict.PASS:
            return True
        if finding.verdict is not Verdict.FAIL:
            return False  # A skip or an unknown shows nothing.
        if any(violation.severity is None for violation in finding.broken):
            return False  # The defect may be in the part that could not be judged.
        codes = [violation.code for violation in finding.broken]
        if entry.code is None or entry.code in codes:
            return False  # It still fails.
        # A new code may be the same defect in another form, or may hide it.
        return all(self.knows(result, finding.check, code) for code in codes)

    def updated(self, results: list[Result]) -> "Baseline":
        """In the current version. An entry goes only when it is mended, or when codes take its place."""
        entries = self._entries - set(self.mended(results))
        for result in results:
            for finding in result.checks:
                any_code = Known.of(result, finding.check)
                if finding.verdict is Verdict.FAIL:
                    entries.discard(any_code)
                if any_code not in entries:
                    codes = {violation.code for violation in finding.broken} - {PROFILE_FAULT}
                    entries.update(replace(any_code, code=code) for code in codes)
        return Baseline(VERSION, self.engine, _in_order(entries))

    def encode(self) -> bytes:
        """One finding a line, so that a change reads well in a diff."""
        rows = b",".join(b"\n  " + msgspec.json.encode(known) for known in self.findings)
        engine = msgspec.json.encode(self.engine)
        return b'{"version": %d, "engine": %s, "findings": [%s\n]}\n' % (self.version, engine, rows)


def _in_order(entries: Iterable[Known]) -> list[Known]:
    return sorted(entries, key=lambda entry: (entry.scenario, entry.agent, entry.io, entry.check, entry.code or ""))


def load_baseline(path: Path, engine: str, may_be_new: bool) -> Baseline:
    if not path.exists():
        if may_be_new:
            return Baseline(VERSION, engine, [])
        raise InputError(f"{path}: there is no such baseline. Make it with --update-baseline.")
    try:
        table = msgspec.json.decode(read_text(path), type=dict[str, object])
        if type(version := table.get("version")) is int and version > VERSION:
            raise InputError(f"{path}: version {version} is newer than we read. Upgrade harness-canary.")
        baseline = msgspec.convert(table, Baseline)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a baseline: {error}. Correct it, or restore it.") from None
    if baseline.engine != engine:
        raise InputError(f"{path}: this is the baseline of {baseline.engine!r}, not of {engine!r}. Keep one for each.")
    return baseline
