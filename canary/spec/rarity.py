"""How seldom real use brings what a scenario does. A report puts the defects that ordinary use meets first."""

from canary.spec.scenario import ScenarioFile, Step

ORDINARY, OCCASIONAL, RARE = range(3)

_FLOOD_TIMES = 100


def rarity_of(scenario: ScenarioFile) -> int:
    """Ordinary: agents reply or fail. Occasional: a limit, an interrupt or an earlier run. Rare: odd I/O or a kill."""
    steps = [step for task in (*scenario.task, *scenario.earlier_task) for step in task.all_steps]
    has_odd_input = scenario.env or any(task.prompt_chars for task in scenario.task)
    if has_odd_input or any(map(_is_rare, steps)) or {"sigkill", "close-stdout"} & scenario.acts:
        return RARE
    is_set_up = scenario.seconds or scenario.acts or scenario.earlier_task or scenario.plan_footer or scenario.may_stop
    if is_set_up or any(step.hang or step.signal for step in steps):
        return OCCASIONAL
    return ORDINARY


def _is_rare(step: Step) -> bool:
    return bool(step.hex or step.child or step.split or step.cut or (step.times or 0) >= _FLOOD_TIMES)
