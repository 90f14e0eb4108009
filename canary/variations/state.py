"""What a harness makes, and may find there the next time.

Its folders, locks and state files are left by real earlier runs: here by ones that were interrupted, failed, or were
killed at their very end, and in two bundled scenarios by a finished one and by one that was killed in mid-call.
"""

import itertools
import shlex
from collections.abc import Iterator

from canary.findings.tried import Subject
from canary.history import History
from canary.spec.scenario import Step, Trigger
from canary.variations.git import commands_in
from canary.variations.step import PROVES
from canary.variations.variation import INTERRUPTED, SAY, EarlierRun, Variation, name_of

_MAKES_A_BRANCH = {"checkout": ("-b", "-B"), "switch": ("-c", "-C", "--create"), "worktree": ("-b", "-B")}
_BEFORE_ITS_EXIT_S = 0.9
_FAILED = EarlierRun([SAY, Step(result="error", text="API Error: 400 {{ cause }}")])


def variations(survey: History) -> Iterator[Variation]:
    if branches := [shlex.quote(name) for name in _branches_made(survey)]:
        subjects = [Subject("leftover", "its branch")]
        setup = [f"git branch {name}" for name in branches]
        title = "Each branch that it makes is there already"
        yield Variation(name_of("branch is there"), title, subjects, ["finishes", *PROVES], setup=setup, may_stop=True)
    title, subjects = "The same command runs again after an interrupt", [Subject("leftover", "its own run")]
    yield Variation(
        name_of("same command again"),
        title,
        subjects,
        ["finishes", "flags-kept"],
        may_stop=True,
        earlier_run=INTERRUPTED,
    )
    if survey.profile.journal:
        title, subjects = "The same command runs again after a failure", [Subject("leftover", "its journal")]
        name, proves = name_of("again after a failure"), ["finishes", "journal-superset"]
        yield Variation(name, title, subjects, proves, may_stop=True, earlier_run=_FAILED)
    # One that resumes would rightly do no more than end that run.
    if not survey.profile.policy.resumes and (kill := _kill_in_its_last_pause(survey)):
        title = "An earlier run was killed between its last call and its exit, so it never cleared its state"
        subjects = [Subject("leftover", "its state at the end")]
        yield Variation(
            name_of("after a kill at the end"), title, subjects, ["finishes"], earlier_run=EarlierRun(act=kill)
        )


def _kill_in_its_last_pause(survey: History) -> Trigger | None:
    """By then it has taken in the last reply. One that makes no pause is gone before a kill can come."""
    last_end = max((call.ended for call in survey.task_calls if call.ended), default=None)
    if last_end is None or not survey.ended_without_error:
        return None
    idle_s = sum(skip.ms for skip in survey.seen.skips if skip.before > last_end) / 1000
    if idle_s < _BEFORE_ITS_EXIT_S:
        return None
    return Trigger(len(survey.task_calls), then=["sigkill"], idle_s=round(idle_s - _BEFORE_ITS_EXIT_S) or None)


def _branches_made(survey: History) -> list[str]:
    """Also those that it removes again. A name may be another in each run, and is then in nobody's way."""
    names = list(survey.left.branches)
    for words in commands_in(survey):
        flags = _MAKES_A_BRANCH.get(words[0], ())
        names += [name for flag, name in itertools.pairwise(words) if flag in flags]
    return [name for name in dict.fromkeys(names) if name not in survey.left.earlier_branches]
