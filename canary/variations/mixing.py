"""Draws variations to go together in one scenario, each at some point of the run."""

import random
from typing import TypeVar

from msgspec.structs import replace

from canary.spec.scenario import Role, Tool
from canary.variations.variation import Variation

AT_ONCE_MAX = 3  # Also the most tasks that they are spread over.

Entry = TypeVar("Entry", Role, Tool)


def one_more(rng: random.Random, chosen: list[Variation], variations: list[Variation]) -> Variation | None:
    """A kind is drawn first, so that one with many variations, such as phrases, does not crowd out the others."""
    by_kind: dict[str, list[Variation]] = {}
    for variation in variations:
        if all(_go_together(variation, other) for other in chosen):
            by_kind.setdefault(variation.subjects[0].kind if variation.subjects else "", []).append(variation)
    if not by_kind:
        return None
    drawn = rng.choice(rng.choice(list(by_kind.values())))
    taken = {other.tasks_before for other in chosen if other.task}
    place = rng.choice([place for place in range(AT_ONCE_MAX) if place not in taken])
    return replace(
        drawn,
        tasks_before=place,
        role=[_at_call(role, place + 1) for role in drawn.role],
        tool=[_at_call(tool, place + 1) for tool in drawn.tool],
    )


def _go_together(one: Variation, other: Variation) -> bool:
    if one.subjects == other.subjects or (one.acts and other.acts):
        return False
    if one.leaves_out or other.leaves_out:  # Nothing else is judged in such a run.
        return False
    if one.earlier_run and other.earlier_run:
        return False
    return not (one.changes_tracked_file and other.changes_tracked_file)


def _at_call(entry: Entry, number: int) -> Entry:
    return replace(entry, call=number) if entry.call else entry
