"""A seed gives a whole scenario: tasks with faults from the catalogue, their graph, and what happens to the harness.

A seed must mean the same run next year. So the faults are a fixed list of names, and every draw is made from
`random()`, the one method whose sequence Python promises to keep.
"""

import functools
import random
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeVar, get_args

from msgspec.structs import replace

from canary.bundled import bundled
from canary.spec import Case, Profile, Scenario, ScenarioFile, Sim, Step, Task
from canary.spec.scenario import McpServer, When
from canary.spec.scenario_loader import load_scenario
from canary.spec.version import VERSION
from canary.spec.virtual import ANY_RECORD, How, Reads, Says, ScriptedAnswer, ScriptedMoney, ScriptedStop, Trouble

T = TypeVar("T")

# Scenarios of the catalogue. Each lends its first scripted task.
FAULTS = """
    agent-gives-up bad-key byte-ff cause-after-filler cause-before-filler cause-ends-a-long-line cause-in-result
    cause-in-result-with-noise cause-on-second-line cause-on-stderr cause-on-stdout character-split child-holds-stdout
    colour-without-reset crlf-frames cut-stream error-result-exit-0 error-result-exit-1 executable-missing
    exit-0-inside-result exit-0-no-result exit-137 forged-block gate-fails hang-after-success hang-past-limit
    killed-by-signal landing-conflicts last-result-fails last-result-succeeds limit-warning line-of-2-mib
    log-lines-between-frames marker-quoted markup-in-cause markup-in-reply max-budget max-turns nothing-checks-it
    overload plan-limit prompt-echoed prompt-too-long quarantine-live question-without-newline quiet-in-tool-call
    rate-limit reconnect-then-success review-rejects secret-in-text secret-split silent-after-init spinner-for-ever
    stderr-flood steady-work success-then-exit-1 success-without-work talk-of-rate-limits title-escape
    tokens-on-both-streams tool-denied unknown-frame usage-absent usage-cumulative usage-repeated verify-fails
""".split()  # noqa: SIM905

# Records at which a crash is rare by chance, and has much to break.
_CRASH_POINTS = """
    run.started run.resumed run.interrupted run.finished task.started task.done task.quarantined task.requeued
    attempt.started attempt.usage attempt.completed attempt.failed work.committed verify.failed fix.rung decision
""".split()  # noqa: SIM905
_MONEY_RECORDS = ("budget.exhausted", "approval.requested", "approval.granted", "approval.closed", "spend.debited")

_TROUBLE_ODDS = 0.1
_TROUBLE_STREAM = 2**64  # Trouble is drawn from a stream of its own, so that it shifts no other draw of a seed.

_STEP_CHARS = 4500  # Just past the harness's longest tail. More would cost time and find nothing new.
_SECONDS, _IDLE_SECONDS = 5.0, 1.0  # One pair of limits that suits every fault.

# How a task uses its fault. Where the fault does not suit the use that is drawn, the task has it as written.
_USES = (
    *("healthy", "healthy", "healthy"),
    *("first-attempt-only", "first-attempt-only"),
    "after-another-fault",
    "late",
    *("as-written", "as-written", "as-written"),
)


class Fault(NamedTuple):
    task: Task
    file: ScenarioFile

    @property
    def fails_without_trace(self) -> bool:
        """Whether its agent fails and leaves no trace, so that it can be one attempt of any task."""
        task, steps = self.task, self.task.steps or []
        works = any(step.write or step.result == "success" for step in steps)
        return task.expect == "blocked" and bool(steps) and task.files is None and not works


class SeededRandom:
    def __init__(self, seed: int) -> None:
        self.fraction = random.Random(seed).random

    def chance(self, odds: float) -> bool:
        return self.fraction() < odds

    def below(self, limit: int) -> int:
        return int(self.fraction() * limit)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.below(len(choices))]


@functools.cache
def _faults() -> list[Fault]:
    paths = {path.stem: path for path in (bundled() / "scenarios").rglob("*.toml")}
    files = [load_scenario(paths[name]).file for name in FAULTS]
    tasks = [next(task for task in file.task if task != Task(task.id)) for file in files]
    return [
        Fault(replace(task, steps=task.steps and list(map(_brief, _without_head_start(task.steps)))), f)
        for task, f in zip(tasks, files, strict=True)
    ]


def _without_head_start(steps: list[Step]) -> list[Step]:
    """A sleep before an agent's failure only lets the other agents start first. A seed is to try every order."""
    return steps[1:] if steps[0].sleep and any(step.fail for step in steps[1:2]) else steps


def _brief(step: Step) -> Step:
    return replace(step, times=min(step.times, _STEP_CHARS // len(step.texts[0]))) if step.times else step


def simulated_case(seed: int, profile: Profile) -> Case:
    scenario = generate(seed)
    draw = SeededRandom(seed + _TROUBLE_STREAM)
    scenario = replace(scenario, file=_with_tight_balance(draw, _with_trouble(draw, scenario.file)))
    return Case(scenario, profile, "pipe", (scenario.file.agents or ["claude"])[0], 0)


def _with_tight_balance(draw: SeededRandom, file: ScenarioFile) -> ScenarioFile:
    """A balance that covers one offer and a half, so that a second open offer must be lowered."""
    sim = file.sim
    if not (sim and sim.money and sim.budget_usd and draw.chance(_TROUBLE_ODDS)):
        return file
    offer_usd = min(sim.budget_usd, sim.money.ceiling_usd)
    money = replace(sim.money, balance_usd=sim.money.floor_usd + offer_usd * 1.5)
    return replace(file, sim=replace(sim, money=money))


def _with_trouble(draw: SeededRandom, file: ScenarioFile) -> ScenarioFile:
    """One more task, which meets trouble in git or in its verify commands; or else a `setup`."""
    assert file.sim
    if not draw.chance(_TROUBLE_ODDS):
        return file
    trouble: Trouble | Literal["setup"] = draw.pick((*get_args(Trouble), "setup"))
    if trouble != "setup":
        sim = replace(file.sim, troubles={"troubled": trouble})
        return replace(file, task=[*file.task, Task("troubled")], sim=sim)
    # A setup that fails blocks every task, whatever class its own fault would have had.
    setup = draw.pick(("true", "cat .env"))
    tasks = [replace(task, failure_class=None) for task in file.task]
    return replace(file, task=tasks, sim=replace(file.sim, setup=[setup]))


def generate(seed: int, virtual: bool = True, agent: str | None = None, tasks: int | None = None) -> Scenario:
    """Without `virtual` it has no `[sim]`, and so runs on any harness. `agent` and `tasks` are drawn unless given."""
    draw = SeededRandom(seed)
    drawn_agent = "codex" if draw.chance(0.3) else "claude"
    agent = agent or drawn_agent
    faults = _faults_on(draw, agent)
    count = draw.pick((1, 2, 2, 3, 3, 3, 4, 5, 6))
    drawn = [_task(draw, f"t{number + 1}", faults) for number in range(tasks or count)]
    file = _file_for(f"Seed {seed}", agent, [fault.file for _, used in drawn for fault in used])
    file = replace(file, sentinel=draw.chance(0.8) and file.seconds is None)  # A time limit would end its hold.
    file = replace(file, task=_linked(draw, [task for task, _ in drawn]))
    if virtual:
        file = replace(file, sim=_sim(draw, file))
    if draw.chance(0.03):
        file = _with_server(draw, file)
    return Scenario(f"seed-{seed}", f"seed-{seed}.toml", file)


def _faults_on(draw: SeededRandom, agent: str) -> list[Fault]:
    """Only a few faults are on in any one seed: with all of them at once, none would meet itself twice."""
    usable = [fault for fault in _faults() if agent in (fault.file.agents or [agent])]
    on = [draw.pick(usable) for _ in range(1 + draw.below(3))]
    if any(fault.file.checks for fault in on):  # These verify every task, so none can lack a verify command.
        return [fault for fault in on if fault.task.verify != []]
    return on


def _file_for(title: str, agent: str, sources: list[ScenarioFile]) -> ScenarioFile:
    """A file with no tasks yet, and with the settings that the faults need from the files that they came from."""
    return ScenarioFile(
        VERSION,
        title,
        agents=[agent] if agent != "claude" or any(file.agents for file in sources) else [],
        needs=sorted({need for file in sources for need in file.needs}),
        seconds=_SECONDS if any(file.seconds for file in sources) else None,
        idle_seconds=_IDLE_SECONDS if any(file.idle_seconds for file in sources) else None,
        checks=next((file.checks for file in sources if file.checks), []),
        uncommitted=next((file.uncommitted for file in sources if file.uncommitted), {}),
    )


def _with_server(draw: SeededRandom, file: ScenarioFile) -> ScenarioFile:
    server = McpServer(draw.pick(("stub", "dead")), tools=draw.below(8), page=1 + draw.below(3))
    tasks = [replace(task, steps=[Step(list_tools="docs")]) if task.steps is None else task for task in file.task]
    return replace(file, mcp={"docs": server}, task=tasks)


def _task(draw: SeededRandom, task_id: str, on: list[Fault]) -> tuple[Task, list[Fault]]:
    fault, other, use = draw.pick(on), draw.pick(on), draw.pick(_USES)
    task, steps = replace(fault.task, id=task_id), fault.task.steps or []
    if use == "healthy":
        return Task(task_id), []
    if use == "first-attempt-only" and fault.fails_without_trace:
        return Task(task_id, when=[When(steps, draw.pick((None, None, "review")), attempt=1)]), [fault]
    if use == "after-another-fault" and other.fails_without_trace and other is not fault:
        first = When(other.task.steps or [], attempt=1)
        return replace(task, when=[first, *task.when], failure_class=None), [fault, other]
    if use == "late" and fault.fails_without_trace:
        return Task(task_id, stated="blocked", when=[When(steps, "review")]), [fault]
    if use == "late" and task.failure_class == "verify-failed":  # The work fails, and the next attempt breaks down.
        later = When([Step(stderr="Error: {{ cause }}\n"), Step(exit=1)], attempt=2)
        return replace(task, when=[later], failure_class=None), [fault]
    return task, [fault]


def _linked(draw: SeededRandom, tasks: list[Task]) -> list[Task]:
    """Dependencies go to earlier tasks, and waves rise with the order, so there is no cycle."""
    density, wave = draw.pick((0.0, 0.2, 0.5)), 1 if draw.chance(0.15) else None
    linked: list[Task] = []
    at_risk: set[str] = set()
    for task in tasks:
        deps = [earlier.id for earlier in linked if draw.chance(density)]
        may_starve = not at_risk.isdisjoint(deps)
        if may_starve or task != Task(task.id):
            at_risk.add(task.id)
        linked.append(
            replace(task, deps=deps or None, wave=wave, failure_class=None if may_starve else task.failure_class)
        )
        if wave is not None and draw.chance(0.5):
            wave += 1
    return linked


def _sim(draw: SeededRandom, file: ScenarioFile) -> Sim:
    ladders: list[list[Literal["retry", "rebind"]] | None] = [None, None, [], ["retry", "retry"], ["rebind", "retry"]]
    budgeted, approves = draw.chance(0.35) and file.agents != ["codex"], draw.chance(0.8)  # Codex reports no cost.
    money = ScriptedMoney(
        draw.pick((0.002, 0.01)), draw.pick((0.001, 0.005)), draw.pick((0.0, 0.001)), draw.pick((0.2, 1.0))
    )
    decisions = [task.id for task in file.task if draw.chance(0.4)] if draw.chance(0.1) else []
    says: list[Says] = ["approve", "approve", *get_args(Says)]
    answers = [ScriptedAnswer(draw.pick(says), draw.pick((0.0, 0.0, 0.02, 0.25))) for _ in range(draw.below(6))]
    asks = bool(decisions) or (budgeted and approves)
    stops = _stops(draw, asks, len(file.task))
    reads: list[Reads] = ["merged", *get_args(Reads)]
    return Sim(
        timing=draw.below(1000) if draw.chance(0.8) else 0,
        reads=draw.pick(reads),
        jobs=draw.pick((1, 2, 3, 4, 4, 4)),
        ladder=draw.pick(ladders),
        fallback=draw.chance(0.3),
        review=draw.chance(0.6),
        budget_usd=draw.pick((0.001, 0.002)) if budgeted else None,
        money=money if budgeted and approves else None,
        decisions=decisions,
        answers=answers if asks else [],
        notes_s=[draw.below(50) / 1000] if draw.chance(0.05) else [],
        stops=stops,
    )


def _stops(draw: SeededRandom, asks_a_person: bool, tasks: int) -> list[ScriptedStop]:
    """Records about money are few, so where a run can have them they are picked eight times as often."""
    records = [*_CRASH_POINTS, *_MONEY_RECORDS * 8] if asks_a_person else _CRASH_POINTS
    stops = [_stop(draw, records, tasks) for _ in range(draw.pick((0, 0, 1, 1, 1, 2, 3)))]
    if stops and draw.chance(0.1):
        stops[-1] = replace(stops[-1], then="leave")
    return stops


def _stop(draw: SeededRandom, records: Sequence[str], tasks: int) -> ScriptedStop:
    how: How = draw.pick(get_args(How))
    then: Literal["resume", "retry"] = "retry" if draw.chance(0.15) else "resume"
    if draw.chance(0.5):
        return ScriptedStop(how, ANY_RECORD, 1 + draw.below(12 * tasks), then)
    return ScriptedStop(how, draw.pick(records), draw.pick((1, 1, 2)), then)
