"""What the rules about steps ask: which work fell short of where it usually ends up, and which failures owe a word."""

import itertools
from typing import NamedTuple

from canary.checks.evidence import Evidence, at
from canary.checks.run import Run
from canary.history import Call, Duty, History, Line, Snapshot
from canary.history.history import PlacedWork, WorkPlace
from canary.history.steps import FailedStep, subcommand_of
from canary.reading.causes import line_with
from canary.text.plain import shorten

# The weightiest first, each with the words for work that lacks it.
_LACKS: dict[WorkPlace, str] = {
    "some branch": "was never committed",
    "user's branch": "never reached the user's branch",
    "remote": "was never pushed",
    "user's branch on remote": "never reached the user's branch on the remote",
    "folder": "is not in the user's folder",
}


class Shortfall(NamedTuple):
    """A change of an agent's that is not where the harness puts one when all goes well."""

    call: Call
    work: PlacedWork
    what: str  # To follow its name in a sentence.
    is_usual: bool  # This very file gets no further in the survey.


def shortfalls(run: Run) -> list[Shortfall]:
    survey = run.history.survey
    if survey is None or not survey.left.work or run.left.work is None:
        return []
    usual, in_survey = _places_of_first_work(survey), {work.path: work.places for work in survey.left.work}
    found = []
    for work in run.left.work:
        call = run.history.calls[work.call - 1]
        if call.task_id and run.truths[call.task_id].task.expect == "done" and (what := _lack(work.places, usual)):
            found.append(Shortfall(call, work, what, is_usual=in_survey.get(work.path) == work.places))
    return found


def _places_of_first_work(survey: History) -> set[WorkPlace]:
    """That call both adds a file and changes one."""
    assert survey.left.work
    first = min(work.call for work in survey.left.work)
    return {place for work in survey.left.work if work.call == first for place in work.places}


def _lack(places: list[WorkPlace], usual: set[WorkPlace]) -> str | None:
    if lacking := [words for place, words in _LACKS.items() if place in usual and place not in places]:
        return lacking[0]
    if "user's branch" in places and "some branch" in usual and "user's branch" not in usual:
        return "was committed to the user's branch, and not to the harness's own"
    return None


def new_shortfalls(run: Run) -> list[Shortfall]:
    return [one for one in shortfalls(run) if not one.is_usual]


def name_of_work(run: Run, shortfall: Shortfall) -> str:
    return f"{shortfall.work.path}, the work of {run.name_of(shortfall.call)},"


def left_out(run: Run) -> list[str]:
    """The tasks that had no call, though no other task stood in their way."""
    return [truth.id for truth in run.truths.values() if not truth.calls and not truth.blocked]


def steps_that_owe_a_word(run: Run) -> list[FailedStep]:
    """Of each step, its first failure that does. A harness that we stopped may not have got to it."""
    if run.excuse(Duty.SEE_THROUGH):
        return []
    # A scenario that asserts a clean exit says that its failures do no harm.
    if any(one.exit == 0 and not one.is_negated for one in run.history.script.assertions):
        return []
    first: dict[str, FailedStep] = {}
    for step in run.failed_steps:
        if not step.is_optional and not _is_mended(run, step) and not _changed_nothing(run, step):
            first.setdefault(step.name, step)
    return list(first.values())


def _is_mended(run: Run, step: FailedStep) -> bool:
    """By a retry. Once the harness has gone on to other work, the next success is about that, unless it has spoken."""
    if step.next_success is None:
        return False
    # The arguments tell whose pull request it is.
    if step.kind == "pull request" and run.kind.knows_tasks and not step.is_repeated_exactly:
        return False
    calls = run.history.work_calls
    if not any(step.at < call.started < step.next_success for call in calls):
        return True
    is_side_by_side = any(one.was_running_at(other.started) for one, other in itertools.pairwise(calls))
    if is_side_by_side and step.is_repeated_exactly:
        return True
    trouble = run.told.trouble_after(step.at)
    return trouble is not None and trouble.at < step.next_success


def _changed_nothing(run: Run, step: FailedStep) -> bool:
    """We can tell only of git, and only if the survey shows what the command is good for."""
    survey = run.history.survey
    if step.kind != "git" or survey is None or run.left.work is None:
        return False
    asked = (call.asked for call in survey.tool_calls)
    is_usual = step.name in {" ".join([one.program, *subcommand_of(one.program, one.argv)]) for one in asked}
    return is_usual and run.exited and not new_shortfalls(run) and not left_out(run)


def step_that_kept_work_back(run: Run) -> FailedStep | None:
    """The first that failed for good, if the user therefore lacks something."""
    for step in steps_that_owe_a_word(run):
        is_unseen = step.kind == "pull request" or (step.kind == "git" and run.left.work is None)
        if is_unseen or new_shortfalls(run) or left_out(run):
            return step
    return None


def cause_shown_in(snapshot: Snapshot, step: FailedStep) -> Line | None:
    assert step.cause
    return line_with(snapshot, step.cause, step.began)


def first_shown(run: Run, step: FailedStep) -> Line | None:
    found = (cause_shown_in(snapshot, step) for snapshot in run.history.snapshots)
    return min(filter(None, found), key=lambda line: line.at, default=None)


def how_it_failed(step: FailedStep) -> Evidence:
    said = f", and said: {shorten(step.words)}" if step.words else ""
    return at(step.at, f"{step.name} {step.how}{said}")
