"""A baseline: the findings that an engine is known to have, so that a gate fails only on new ones."""

import functools
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from canary.model.document import read_text
from canary.model.errors import InputError
from canary.model.finding import Result, Verdict


class Known(Struct, frozen=True, order=True, forbid_unknown_fields=True):
    """Not by message, which holds tokens and counts that change with the seed."""

    scenario: str
    agent: str
    io: str
    check: str

    def __str__(self) -> str:
        return f"{self.check} in {self.scenario} [{self.io}, {self.agent}]"


class Baseline(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    version: Literal[1]
    engine: str
    findings: list[Known]

    @functools.cached_property
    def _known(self) -> set[Known]:
        return set(self.findings)

    def mark(self, result: Result) -> Result:
        checks = [
            msgspec.structs.replace(finding, known=finding.verdict.red and _key(result, finding.check) in self._known)
            for finding in result.checks
        ]
        return msgspec.structs.replace(result, checks=checks)

    def mended(self, results: list[Result]) -> list[Known]:
        """Only a pass mends a finding. A skip, or a case that was not run, says nothing about it."""
        passed = {_key(r, finding.check) for r in results for finding in r.checks if finding.verdict is Verdict.PASS}
        return sorted(passed & self._known)

    def updated(self, results: list[Result]) -> "Baseline":
        """An entry goes only when it is mended."""
        red = {_key(result, finding.check) for result in results for finding in result.checks if finding.verdict.red}
        return Baseline(1, self.engine, sorted(red | (self._known - set(self.mended(results)))))

    def encode(self) -> bytes:
        """One finding a line, so that a change reads well in a diff."""
        rows = b",".join(b"\n  " + msgspec.json.encode(known) for known in self.findings)
        return b'{"version": 1, "engine": %s, "findings": [%s\n]}\n' % (msgspec.json.encode(self.engine), rows)


def _key(result: Result, check: str) -> Known:
    return Known(result.scenario, result.agent, result.io, check)


def load_baseline(path: Path, engine: str, may_be_new: bool) -> Baseline:
    if not path.exists():
        if may_be_new:
            return Baseline(1, engine, [])
        raise InputError(f"{path}: there is no such baseline. Make it with --update-baseline.")
    try:
        table = msgspec.json.decode(read_text(path), type=dict[str, object])
        if type(version := table.get("version")) is int and version > 1:
            raise InputError(f"{path}: version {version} is newer than we read. Upgrade harness-canary.")
        baseline = msgspec.convert(table, Baseline)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not a baseline: {error}. Correct it, or restore it.") from None
    if baseline.engine != engine:
        raise InputError(f"{path}: this is the baseline of {baseline.engine!r}, not of {engine!r}. Keep one for each.")
    return baseline
