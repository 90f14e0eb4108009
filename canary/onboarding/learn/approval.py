"""Finds the words by which a reviewer lets the work go on. They are taken on trust, and dropped if they prove idle."""

import re

from canary.onboarding import markers
from canary.onboarding.draft import Draft, literal
from canary.onboarding.learn.side_calls import SideCalls
from canary.onboarding.learn.start import watched
from canary.onboarding.trials import Trial, Trials

_APPROVES = re.compile(r"approve|lgtm|pass|accept|ship|\byes\b|good|green|clean|done|complete|true", re.IGNORECASE)


def on_trust(trials: Trials, draft: Draft, first: Trial, side_calls: SideCalls) -> Draft:
    work = side_calls.work_calls(first)
    prompts = [first.outcome.prompts[call.number] for call in first.calls if call not in work]
    asked_for = (one for one in markers.candidates(prompts, prompts, []) if any(one in prompt for prompt in prompts))
    words = next((one for one in asked_for if _APPROVES.search(one)), None)
    if words is None:
        return draft
    [trial] = trials.run([watched(draft.with_agent(side_reply=literal(words)))])
    # Words that end the whole run after one task are no approval of that task.
    if trial.exited and len(side_calls.work_calls(trial)) < min(2, len(work)):
        return draft
    return trial.draft


def is_idle(with_it: Trial, without: Trial) -> bool:
    return without.ended_well and len(without.calls) == len(with_it.calls)
