"""Finds the words by which a reviewer lets the work go on. They are taken on trust, and dropped if they prove idle."""

import re

from msgspec.structs import replace

from canary.onboarding.draft import Draft
from canary.onboarding.learn.side_calls import SideCallFinder
from canary.onboarding.learn.start import watched
from canary.onboarding.trials import Trial, Trials
from canary.reading.markers import approval_asked_for
from canary.spec import Step
from canary.spec.scenario import Role


def on_trust(trials: Trials, draft: Draft, first: Trial, side_calls: SideCallFinder) -> Draft:
    work = side_calls.work_calls(first)
    prompts = [first.outcome.prompts[call.number] for call in first.calls if call not in work]
    roles = [_approving(role, prompts) for role in draft.keys.role]
    if roles == draft.keys.role:
        return draft
    [trial] = trials.run([watched(draft.with_keys(role=roles))])
    # Words that end the whole run after one task are no approval of that task.
    if trial.exited and len(side_calls.work_calls(trial)) < min(2, len(work)):
        return draft
    return trial.draft


def _approving(role: Role, prompts: list[str]) -> Role:
    own = [prompt for prompt in prompts if re.search(role.prompt or "", prompt)]
    words = approval_asked_for(own)
    return replace(role, steps=[Step(result="success", text=words)]) if words else role


def without(draft: Draft) -> Draft:
    return draft.with_keys(role=[replace(role, steps=None) for role in draft.keys.role])


def is_idle(with_it: Trial, without_it: Trial) -> bool:
    return without_it.ended_well and len(without_it.calls) == len(with_it.calls)
