"""The runs that are compared to learn a harness's words, files and times: healthy ones, and ones that fail."""

from typing import NamedTuple

from msgspec.structs import replace

from canary.history import History
from canary.onboarding.draft import Draft
from canary.onboarding.trials import TASK_IDS, Attempt, Trial, Trials, healthy
from canary.spec import ScenarioFile, Step

TASKS = 3
FAILING_TASK = TASK_IDS[1]
_CALLS_MAX = 8

# A failing agent has changed a file too, so that a line such as `nothing changed` is not taken for a verdict.
_BEGINS = [Step(say="Looking at it {{ note }}"), Step(write="begun.txt", text="{{ note }}")]
_ERROR = [*_BEGINS, Step(result="error", text="{{ cause }}")]
_OUT_OF_TURNS = [*_BEGINS, Step(fail="max-turns")]
_CRASH = [*_BEGINS, Step(signal="kill")]
_GIVES_UP = [*_BEGINS, Step(result="declined", text="{{ cause }}")]
# It says much on the way, so a file that holds only results or previews is not taken for a transcript.
_WORKS = [
    *(Step(say=f"Looking at part {number} of it, and at what calls that {{{{ note }}}}") for number in range(20)),
    Step(result="success", text="I made the change {{ note }}"),
]


class Comparison(NamedTuple):
    """Only the trials in which the harness called a stub."""

    healthy: list[Trial]  # One for each kind of I/O.
    one_fails: list[Trial]  # In several ways. The first is an ordinary error.
    unfinished: list[Trial]  # Every call fails, or none says the marker.

    @property
    def failing_twin(self) -> History | None:
        histories = (trial.history for trial in self.unfinished)
        return next((history for history in histories if all(call.failed for call in history.work_calls[:1])), None)


def run(trials: Trials, draft: Draft) -> Comparison:
    def attempt(scenario: ScenarioFile) -> Attempt:
        return Attempt(draft, scenario, _CALLS_MAX)

    working = _with_steps(TASK_IDS[:TASKS], _WORKS)
    failing = [_with_steps([FAILING_TASK], steps) for steps in (_ERROR, _OUT_OF_TURNS, _CRASH)]
    unfinished = [attempt(_with_steps(TASK_IDS[:TASKS], _ERROR))]
    if draft.keys.work == "tasks":
        failing += [_with_steps([FAILING_TASK], _GIVES_UP), _with_failing_verify()]
    elif draft.keys.agent.says_done and draft.limit:
        unfinished.append(attempt(working)._replace(draft=draft.with_agent(says_done=None, ticks=None)))
    both_ways = [attempt(working)._replace(io=io) for io in ("pipe", "pty")]
    one_fails = [*map(attempt, failing), attempt(failing[0])._replace(io="pty")]
    done = [trial for trial in trials.run([*both_ways, *one_fails, *unfinished]) if trial.called_a_stub]
    return Comparison(
        *([trial for trial in done if trial.attempt in kind] for kind in (both_ways, one_fails, unfinished))
    )


def _with_steps(task_ids: list[str] | tuple[str, ...], steps: list[Step]) -> ScenarioFile:
    scenario = healthy(TASKS)
    return replace(
        scenario, task=[replace(task, steps=steps) if task.id in task_ids else task for task in scenario.task]
    )


def _with_failing_verify() -> ScenarioFile:
    scenario = healthy(TASKS)
    tasks = [replace(task, verify="false") if task.id == FAILING_TASK else task for task in scenario.task]
    return replace(scenario, task=tasks)
