"""Gets the harness to call a stub at all, and finds what it needs of an agent to go on."""

import re
from pathlib import Path

from canary.checks.pace import REAL_AGENT_S, prefers_slow_agents, signs_of_trouble
from canary.onboarding.draft import Draft
from canary.onboarding.plans import Plan
from canary.onboarding.trials import Attempt, Trial, Trials, healthy
from canary.runner.from_home import is_private

CALLS_WATCHED = 4
# Only a dot-folder, and of those that many programs share, only one program's part.
_IN_HOME = re.compile(
    r"(?:/canary-\w+/home|~)/((?:\.config|\.local/\w+)/\w[\w.-]*\w" r"|\.(?!config\b|local\b|cache\b)\w[\w.-]*\w)"
)
_SLOWEST_START_S = 60.0
_QUESTION_S = 15.0  # On a terminal, a harness that asks a question would wait for ever.


def first_trial(trials: Trials, draft: Draft, plans: list[Plan]) -> Trial:
    """Raises CannotJudge, with the harness's own last words, if nothing makes it call a stub."""
    draft = draft.with_keys(max_gap_s=_SLOWEST_START_S)
    [trial] = trials.run([watched(draft)])
    while not trial.called_a_stub and (name := _missed_in_home(trial)):
        draft = draft.with_keys(from_home=[*draft.keys.from_home, name])
        [trial] = trials.run([watched(draft)])
    if not trial.called_a_stub:
        # It may need a terminal, or have found every task of its plan done.
        others = [watched(draft.with_keys(max_gap_s=_QUESTION_S))._replace(io="pty")]
        others += [watched(plan.put_in(draft)) for plan in plans]
        with trials.in_turn(others) as tried:
            trial = next((other for other in tried if other.called_a_stub), trial)
    trial.outcome.judged()
    trials.io = trial.history.io
    return _with_what_it_needs(trials, trial)


def _missed_in_home(trial: Trial) -> str | None:
    """A folder that its last words name in the case's home, and that the user's has."""
    for name in _IN_HOME.findall(trial.output):
        if name not in trial.draft.keys.from_home and not is_private(name) and (Path.home() / name).exists():
            return str(name)
    return None


def _with_what_it_needs(trials: Trials, trial: Trial) -> Trial:
    """A harness may take an agent that commits nothing, or ends at once, for one that has failed."""
    if len(trial.calls) > CALLS_WATCHED and not _complains(trial):
        return trial
    drafts = [trial.draft.with_agent(commits=True), trial.draft.with_agent(min_seconds=REAL_AGENT_S)]
    committing, slow = trials.run([watched(draft) for draft in drafts])
    if goes_better(committing, trial):
        return committing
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
