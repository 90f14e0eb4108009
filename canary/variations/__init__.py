"""From a harness's own healthy run, the *survey*, to scenarios that each change one thing about it. No I/O.

Each module but `variation.py` looks for one kind of thing in the survey, and says how that can be varied.
"""

from canary.history import History
from canary.variations import git, interrupts, phrases, programs, replies, resuming, roles, state, texts, work
from canary.variations.variation import Variation, Variations


def variations_of(survey: History, source: list[str]) -> Variations:
    """`source` has the code of each of the harness's own files."""
    steps = [*git.steps_in(survey), *programs.steps_in(survey)]
    found = [
        *(variation for step in steps for variation in step.failures()),
        *git.refusals(survey),
        *roles.variations(survey),
        *phrases.variations(survey, source),
        *replies.variations(survey),
        *texts.variations(survey),
        *work.variations(survey),
        *state.variations(survey),
        *resuming.variations(survey),
        *interrupts.variations(survey, steps),
    ]
    by_name: dict[str, Variation] = {}
    for variation in found:
        by_name.setdefault(variation.name, variation)
    not_varied = [*programs.not_varied(survey), *roles.not_varied(survey), *texts.not_varied(survey)]
    return Variations(list(by_name.values()), not_varied)
