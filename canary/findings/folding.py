"""Says which of a case's broken rules only follow from another. It knows no rule: each states its own premises.

One follows from another if they have the same subject, and the other spoils a premise on which it rests. Whether the
whole run bears that out is for `finding.py` to say.
"""

from enum import Flag, auto
from typing import NamedTuple

from canary.findings.result import Defect, Severity, rank


class Premise(Flag):
    """Something that a harness must get right before it can keep some other rule."""

    NONE = 0
    STAYS_ALIVE = auto()  # It does not crash.
    ENFORCES_LIMIT = auto()
    REACHES_ITS_END = auto()  # It goes through its work to its own ending.
    KEEPS_ORDER = auto()
    KNOWS_OUTCOME = auto()  # It takes a call for what it was.
    KNOWS_WHAT_IS_DONE = auto()
    HANDLES_FAILURE = auto()  # A failure gets to the code that it has for failures.
    EXITS_AS_IT_WENT = auto()
    UNDOES_ONLY_ITS_OWN = auto()  # What it resets or cleans away is no more than a failed call has left.
    READS_ALL_OUTPUT = auto()
    MASKS_ALIKE = auto()  # Its files hold what its screen does.
    KEEPS_TEXT_APART = auto()  # An agent's text does not pass for its own.
    SHOWS_CAUSE = auto()
    SHOWS_AT_ONCE = auto()
    KEEPS_TRANSCRIPT = auto()
    JOURNAL_PARSES = auto()
    RECORDS_EACH_LINE = auto()
    COUNTS_USAGE = auto()


class BrokenRule(NamedTuple):
    defect: Defect
    severity: Severity | None
    subjects: frozenset[str]  # The ids of tasks. With none, it is about the whole run.
    spoils: Premise
    rests_on: Premise


def causes_in(broken: list[BrokenRule]) -> dict[Defect, Defect]:
    """For each defect that never shows without a cause, the first cause: one that nothing else explains."""
    nearest: dict[Defect, Defect] = {}
    alone: set[Defect] = set()
    distinct = list(dict.fromkeys(broken))
    possible_causes = [one for one in distinct if one.spoils]
    for effect in distinct:
        if cause := _cause_of(effect, possible_causes):
            nearest.setdefault(effect.defect, cause)
        else:
            alone.add(effect.defect)
    nearest = {effect: cause for effect, cause in nearest.items() if effect not in alone}
    return {effect: first for effect in nearest if (first := _first_cause(effect, nearest))}


def _cause_of(effect: BrokenRule, broken: list[BrokenRule]) -> Defect | None:
    """Each of its subjects must have a cause."""
    causes = [one for one in broken if _can_cause(one, effect)]
    if any(not cause.subjects for cause in causes):
        return next(cause.defect for cause in causes if not cause.subjects)
    explained = {subject for cause in causes for subject in cause.subjects}
    if not effect.subjects <= explained:
        return None
    return next((one.defect for one in causes if not effect.subjects or one.subjects & effect.subjects), None)


def _can_cause(cause: BrokenRule, effect: BrokenRule) -> bool:
    """A lesser failure never hides a graver one."""
    if cause.defect == effect.defect or rank(cause.severity) > rank(effect.severity):
        return False
    return bool(cause.spoils & effect.rests_on)


def _first_cause(effect: Defect, nearest: dict[Defect, Defect]) -> Defect | None:
    """None where the causes go round in a circle: there is no telling which came first."""
    seen, cause = {effect}, nearest[effect]
    while cause in nearest and cause not in seen:
        seen.add(cause)
        cause = nearest[cause]
    return None if cause in seen else cause
