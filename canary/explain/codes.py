"""Every code that a report can show: its rule, and any entry for it in the TOML file beside the rule's module."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from canary.checks import CHECKS
from canary.checks.rule import NO_EVIDENCE, PROFILE_MISREADS, Rule
from canary.explain.example import Example, Sketch
from canary.findings.result import Severity, rank
from canary.runplan.simulator.invariants import INVARIANTS, code_of

_PACKAGE = Path(__file__).parent.parent
_ENTRY_FILES = ("checks/**/*.toml", "runplan/simulator/invariants.toml")

# The nightly report shows a failed self-test as a finding of this name.
SELFTEST = Rule(
    "selftest",
    Severity.HIGH,
    "The self-test missed a defect that was planted for it, or raised an alarm about a sound harness.",
    "Run `canary selftest`, which explains each case that did not go as stated.",
)
_INVARIANT_FIX = "Replay the scenario that `canary sim` wrote, and mend the decision in canary/runplan/core."


class Explanation(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a rule does not say itself. A rule needs no entry, and an entry may leave out any part."""

    needs: str = ""  # The profile's key without which no harness gets the code. Atop a file, it is for the whole check.
    why: str = ""
    counts: str = ""  # What exactly breaks the rule, and what does not.
    choice: str = ""  # Whether a harness may do this on purpose.
    choice_keys: str = ""  # Added to its profile, they make the wrong example pass.
    example: Example | None = None
    sketch: Sketch | None = None


class Code(NamedTuple):
    rule: Rule
    check: str | None  # None: any check can give it.
    promise: str | None = None
    is_for_runplan_alone: bool = False
    entry: Explanation = Explanation()
    needs: str = ""


def all_codes() -> dict[str, Code]:
    """The most severe first."""
    codes = {code.rule.code: code for code in sorted(_codes_of_rules(), key=lambda code: rank(code.rule.severity))}
    needs_of_check: dict[str | None, str] = {}
    for pattern in _ENTRY_FILES:
        for path in _PACKAGE.glob(pattern):
            table = tomllib.loads(path.read_text("utf-8"))
            needs_of_check[path.stem.replace("_", "-")] = table.pop("needs", "")
            for name, entry in msgspec.convert(table, dict[str, Explanation]).items():
                assert name in codes, f"{path} has an entry for {name!r}, and no rule has that code"
                codes[name] = codes[name]._replace(entry=entry)
    return {
        name: code._replace(needs=code.entry.needs or needs_of_check.get(code.check, ""))
        for name, code in codes.items()
    }


def _codes_of_rules() -> Iterator[Code]:
    for check in CHECKS.values():
        yield from (Code(rule, check.name, check.promise) for rule in check.rules)
    for name, invariant in INVARIANTS.items():
        meaning = f"A simulated run of `runplan` broke this promise: {invariant.promise}"
        yield Code(Rule(code_of(name), Severity.HIGH, meaning, _INVARIANT_FIX), name, is_for_runplan_alone=True)
    yield Code(SELFTEST, SELFTEST.code, is_for_runplan_alone=True)
    yield from (Code(rule, None) for rule in (NO_EVIDENCE, PROFILE_MISREADS))
