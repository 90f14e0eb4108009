"""The order in which cases start, so that the first finding comes soon and no long case is left for the end."""

from canary.execution.one_case.controls import control_cases
from canary.spec import Case, Step

_CALL_S = 2.0  # Many loops pause for about so long after each call.


def in_starting_order(cases: list[Case]) -> list[Case]:
    """First one telling case for each check, short failures first. Then all the others, the longest first."""
    runnable = [index for index, case in enumerate(cases) if not case.why_not()]
    seconds = [expected_seconds(case) for case in cases]
    telling: dict[str, int] = {}
    for index in sorted(
        runnable, key=lambda index: (cases[index].io == "pty", not _has_failure(cases[index]), seconds[index])
    ):
        for check in cases[index].scenario.file.proves:
            telling.setdefault(check, index)
    first = sorted(set(telling.values()), key=lambda index: (not _has_failure(cases[index]), seconds[index], index))
    others = sorted(set(range(len(cases))) - set(first), key=lambda index: (-seconds[index], index))
    return [cases[index] for index in [*first, *others]]


def expected_seconds(case: Case) -> float:
    """A guess from the scenario's text. Only the order that it gives matters."""
    file = case.scenario.file
    if file.sim:
        return 0.0
    tasks = [*file.earlier_task, *file.task]
    calls = len(tasks) + file.spare_calls + (1 if file.sentinel else 0)
    waits_s = sum(_wait_s(step, case) for task in tasks for step in task.all_steps)
    runs = 1 + len(control_cases(case))
    return runs * (calls * _CALL_S + waits_s)


def _wait_s(step: Step, case: Case) -> float:
    profile = case.profile.file
    # An agent that hangs, or a child that will not go, is waited for until a limit ends that.
    if step.hang or step.child:
        return case.scenario.file.seconds or profile.max_gap_s
    # After our signal, the agent works on for a while.
    if step.then:
        return profile.grace_s
    return step.sleep or step.seconds or 0.0


def _has_failure(case: Case) -> bool:
    """Most defects show only where an agent fails."""
    return any(task.expect == "blocked" for task in case.scenario.file.task)
