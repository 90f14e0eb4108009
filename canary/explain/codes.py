"""Every code that a report can show: its rule, which is with the code that applies it, and its file's entry."""

import tomllib
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from canary.checks import CHECKS
from canary.checks.rule import NO_EVIDENCE, PROFILE_MISREADS, Rule
from canary.explain.example import Example, Sketch
from canary.findings.result import Severity, rank
from canary.runplan.simulator.invariants import INVARIANTS

_ENTRIES = Path(__file__).parent / "entries"

# The nightly report shows a failed self-test as a finding of this name.
SELFTEST = Rule(
    "selftest",
    Severity.HIGH,
    "The self-test missed a defect that was planted for it, or raised an alarm about a sound harness.",
    "Run `canary selftest`, which explains each case that did not go as stated.",
)
_INVARIANT_FIX = "Replay the scenario that `canary sim` wrote, and mend the decision in canary/runplan/core."


class Entry(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a rule does not say itself. The files in `entries/` hold one for each code."""

    why: str
    choice: str  # Whether a harness may do this on purpose.
    choice_keys: str = ""  # Added to its profile, they make the wrong example pass.
    example: Example | None = None
    sketch: Sketch | None = None


class Code(NamedTuple):
    rule: Rule
    check: str | None  # None: any check can give it.
    promise: str | None = None
    is_for_runplan_alone: bool = False


def all_codes() -> dict[str, Code]:
    """The most severe first."""
    codes = [Code(rule, check.name, check.promise) for check in CHECKS.values() for rule in check.rules]
    for name, invariant in INVARIANTS.items():
        meaning = f"A simulated run of `runplan` broke this promise: {invariant.promise}"
        codes.append(Code(Rule(f"not-{name}", Severity.HIGH, meaning, _INVARIANT_FIX), name, is_for_runplan_alone=True))
    codes.append(Code(SELFTEST, SELFTEST.code, is_for_runplan_alone=True))
    codes += [Code(rule, None) for rule in (NO_EVIDENCE, PROFILE_MISREADS)]
    return {code.rule.code: code for code in sorted(codes, key=lambda code: rank(code.rule.severity))}


def all_entries() -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for path in sorted(_ENTRIES.glob("*.toml")):
        entries |= msgspec.convert(tomllib.loads(path.read_text("utf-8")), dict[str, Entry])
    return entries
