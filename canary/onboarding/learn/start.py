"""Gets the harness to call a stub at all, and finds what it needs of an agent to go on."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from canary.checks.rules.finishes.hangs import HUNG
from canary.onboarding.account import Tell
from canary.onboarding.draft import Draft
from canary.onboarding.learn.times import longest_pause_s
from canary.onboarding.plans import Plan
from canary.onboarding.trials import TASK_IDS, Attempt, Trial, Trials, healthy
from canary.reading.pace import REAL_AGENT_S, prefers_slow_agents, signs_of_trouble
from canary.runner.workspace.from_home import is_private
from canary.spec import Step, Task
from canary.spec.server import Server

CALLS_WATCHED = 4
# A path in a dot-folder of the case's home.
_IN_HOME = re.compile(r"(?:/canary-\w+/home|~)/(\.\w[\w.-]*(?:/[\w.-]*\w)*)")
_OF_MANY_PROGRAMS = (".config", ".local", ".cache")
_SCRIPTS = (".sh", ".py", ".js", ".mjs")
_OVERLAP_S = 0.5
_LONG_PAUSE_S, _AT_ONCE_WITH_LONG_PAUSES = 5.0, 24
_SLOWEST_START_S = 60.0
_QUESTION_S = 15.0  # On a terminal, a harness that asks a question would wait for ever.


def first_trial(trials: Trials, draft: Draft, plans: list[Plan], tell: Tell) -> Trial:
    """Raises CannotJudge, with the harness's own last words, if nothing makes it call a stub."""
    draft = draft.with_keys(max_gap_s=_SLOWEST_START_S)
    [trial] = trials.run([watched(draft)])
    while not trial.called_a_stub and (name := _installed_in_home(trial)):
        tell([f"It runs a program in ~/{name}, so each case gets a copy of that folder too."])
        draft = draft.with_keys(from_home=[*draft.keys.from_home, name])
        [trial] = trials.run([watched(draft)])
    if not trial.called_a_stub:
        # It may need a terminal, have found every task of its plan done, or not work where it is traced.
        others = [watched(draft.with_keys(max_gap_s=_QUESTION_S))._replace(io="pty")]
        others += [watched(plan.put_in(draft)) for plan in plans]
        others += [watched(draft.with_keys(clock="real", max_gap_s=_QUESTION_S))]
        with trials.in_turn(others) as tried:
            trial = next((other for other in tried if other.called_a_stub), trial)
    trial.outcome.judged()
    trials.io = trial.history.given.io
    if _stays_when_it_is_done(trial):
        [trial] = trials.run([watched(trial.draft.with_keys(server=Server()))])
        trial.outcome.judged()
    if not _runs_beside_itself(trials, trial.draft):
        trials.go_on_with(at_once=1)
    elif (pause_s := longest_pause_s([], [trial])) >= _LONG_PAUSE_S and not trial.history.given.skips_time:
        tell([f"It pauses for {pause_s:.0f} s between calls, so this will take some minutes."])
        trials.go_on_with(at_once=_AT_ONCE_WITH_LONG_PAUSES)
    return _with_what_it_needs(trials, trial)


def _stays_when_it_is_done(trial: Trial) -> bool:
    """As a daemon does that polls a tracker. One that waits for an agent, or for an answer, does not count."""
    history, check_results = trial.history, trial.outcome.judged().checks
    is_hung = history.seen.ending == "hung" and any(HUNG.code in checked.codes for checked in check_results)
    agents_ran = any(call.was_abandoned for call in history.calls)
    return is_hung and not agents_ran and history.every_task_has_succeeded and not history.profile.server


def _runs_beside_itself(trials: Trials, draft: Draft) -> bool:
    """A harness may lock a fixed path or port. These two must overlap in real time, and are then stopped."""
    slow = replace(healthy(1), task=[Task(TASK_IDS[0], steps=[Step(sleep=_OVERLAP_S)])])
    attempt = Attempt(draft.with_keys(clock="real"), slow, calls_max=1, idle_s_max=_OVERLAP_S)
    return all(trial.called_a_stub for trial in trials.run([attempt, attempt]))


def _installed_in_home(trial: Trial) -> str | None:
    """The dot-folder of a program that its last words miss. Settings may hold a login, so only the user gives those."""
    for path in map(Path, _IN_HOME.findall(trial.output)):
        folder, real = path.parts[0], Path.home() / path
        is_program = real.is_file() and (os.access(real, os.X_OK) or real.suffix in _SCRIPTS)
        if is_program and folder not in (*_OF_MANY_PROGRAMS, *trial.draft.keys.from_home) and not is_private(folder):
            return folder
    return None


def _with_what_it_needs(trials: Trials, trial: Trial) -> Trial:
    """A harness may take an agent that commits nothing, or ends at once, for one that has failed. It may mind both."""
    if len(trial.calls) > CALLS_WATCHED and not _complains(trial):
        return trial
    drafts = [trial.draft.with_agent(commits=True), trial.draft.with_agent(min_seconds=REAL_AGENT_S)]
    committing, slow = trials.run([watched(draft) for draft in drafts])
    if goes_better(committing, trial):
        if not _complains(committing):
            return committing
        trial = committing
        [slow] = trials.run([watched(trial.draft.with_agent(min_seconds=REAL_AGENT_S))])
    if goes_better(slow, trial) or (slow.called_a_stub and prefers_slow_agents(trial.history, slow.history)):
        return slow
    return trial


def goes_better(trial: Trial, before: Trial) -> bool:
    if not trial.called_a_stub:
        return False
    # It gave up before, and now it goes on.
    if before.exited and len(trial.calls) > len(before.calls) and not trial.exited:
        return True
    return signs_of_trouble(trial.history) < signs_of_trouble(before.history)


def _complains(trial: Trial) -> bool:
    """That we stopped it is one sign of trouble by itself."""
    return signs_of_trouble(trial.history) > 1


def watched(draft: Draft) -> Attempt:
    return Attempt(draft, healthy(1), CALLS_WATCHED)
