"""What a harness makes, and may find there the next time.

Its folders, locks and state files are left by real earlier runs: here of the same command, and in two bundled
scenarios of a finished and a killed one.
"""

import itertools
import shlex
from collections.abc import Iterator

from canary.findings.tried import Subject
from canary.history import History
from canary.variations.git import commands_in
from canary.variations.step import PROVES
from canary.variations.variation import Variation, name_of

_MAKES_A_BRANCH = {"checkout": ("-b", "-B"), "switch": ("-c", "-C", "--create"), "worktree": ("-b", "-B")}


def variations(survey: History) -> Iterator[Variation]:
    if branches := [shlex.quote(name) for name in _branches_made(survey)]:
        subjects = [Subject("leftover", "its branch")]
        setup = [f"git branch {name}" for name in branches]
        title = "Each branch that it makes is there already"
        yield Variation(name_of("branch is there"), title, subjects, ["finishes", *PROVES], setup=setup, may_stop=True)
    title, subjects = "The same command runs again after an interrupt", [Subject("leftover", "its own run")]
    yield Variation(
        name_of("same command again"), title, subjects, ["finishes", "flags-kept"], may_stop=True, runs_again=True
    )


def _branches_made(survey: History) -> list[str]:
    """Also those that it removes again. A name may be another in each run, and is then in nobody's way."""
    names = list(survey.left.branches)
    for words in commands_in(survey):
        flags = _MAKES_A_BRANCH.get(words[0], ())
        names += [name for flag, name in itertools.pairwise(words) if flag in flags]
    return [name for name in dict.fromkeys(names) if name not in survey.left.earlier_branches]
