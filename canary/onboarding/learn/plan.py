"""Finds the plan, and who ticks it: given a plan of ours, the harness must make one call for each task, and end."""

import statistics

from msgspec.structs import replace

from canary.onboarding.draft import Draft
from canary.onboarding.learn.side_calls import SideCallFinder
from canary.onboarding.plans import Plan
from canary.onboarding.trials import SPARE_CALLS, Attempt, Trial, Trials, healthy
from canary.text.tokens import task_numbers_in

_VERIFIED = "canary-verified"


def learn(trials: Trials, draft: Draft, plans: list[Plan], side_calls: SideCallFinder, usual_calls: int) -> Draft:
    """`usual_calls`: how many it made as it was. Our plan has another number, or a fixed count could pass for it."""
    tasks = 3 if usual_calls == 2 else 2

    def follows(trial: Trial) -> bool:
        return trial.exited and len(side_calls.work_calls(trial)) == tasks

    for plan in plans:
        drafts = [plan.put_in(draft), *with_ticks(draft, plan)]
        tried = trials.run([Attempt(one, healthy(tasks, SPARE_CALLS), tasks + SPARE_CALLS) for one in drafts])
        followed = [trial for trial in tried if follows(trial)]
        # One that names its task in each prompt has read the plan, though it may need a marker to go on.
        trial = min(followed, key=lambda trial: trial.history.seen.exit_code != 0, default=tried[0])
        if _names_one_task_a_call(trial, side_calls):
            # Its limit now leaves room for several calls a task, so one that counts against it may be a side call.
            by_task = trial.attempt._replace(draft=trial.draft.with_keys(work="tasks").but(work_prompts=()))
            return _with_verify(trials, side_calls.added_to(by_task.draft, Trial(by_task, trial.outcome)), plan)
        if followed:
            return side_calls.added_to(trial.draft, trial)
    return draft


def with_ticks(draft: Draft, plan: Plan) -> list[Draft]:
    return [plan.put_in(draft).with_agent(ticks=ticks) for ticks in plan.ticks]


def _names_one_task_a_call(trial: Trial, side_calls: SideCallFinder) -> bool:
    """A prompt that holds the whole plan, or what is left of it, leaves the choice to the agent."""
    prompts = [trial.outcome.prompts[call.number] for call in side_calls.work_calls(trial)]
    most_named = [statistics.multimode(task_numbers_in(prompt)) for prompt in prompts]
    return bool(prompts) and all(len(numbers) == 1 for numbers in most_named)


def _with_verify(trials: Trials, draft: Draft, plan: Plan) -> Draft:
    """A harness is held to the commands that it is given, so it gets ours only if it is seen to run one."""
    if not plan.template_with_verify:
        return draft
    scenario = healthy(1)
    scenario = replace(scenario, task=[replace(scenario.task[0], verify=f"touch ~/{_VERIFIED}")])
    [trial] = trials.run([Attempt(plan.put_in(draft, with_verify=True), scenario, calls_max=1)])
    return trial.draft if any(name.endswith(_VERIFIED) for name in trial.outcome.new_files) else draft
