"""One seed's search among a harness's variations. It builds on those after which the harness did something new."""

import random
from collections.abc import Iterator

from msgspec.structs import replace

from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.outcome import RunOptions
from canary.findings.result import Result
from canary.reading.stories import behaviour_in
from canary.spec import Case, Scenario, ScenarioFile
from canary.variations.mixing import AT_ONCE_MAX, one_more
from canary.variations.variation import Variation, scenario_of

_RUNS_MAX = 4


def climb(runner: CaseRunner, case: Case, seed: int) -> Iterator[tuple[ScenarioFile, Result]]:
    """Pairs, until one brings something new, and then that pair with a third. No other seed has a say in it."""
    variations, rng = runner.variations(case).all, random.Random(f"{seed}/variations")
    kept: list[Variation] = []
    seen: set[object] = set()
    for number in range(1, _RUNS_MAX + 1):
        chosen = list(kept)
        while len(chosen) < max(2, len(kept) + 1) and (drawn := one_more(rng, chosen, variations)):
            chosen.append(drawn)
        if chosen == kept:
            return
        file = scenario_of(chosen)
        name = f"{case.scenario.name}-{number}"  # So that each has a bundle of its own.
        outcome = runner.run(replace(case, scenario=Scenario(name, name, file)), RunOptions(history=True))
        if outcome.result is None or outcome.history is None:
            continue
        yield file, outcome.result
        for healthy in filter(None, (outcome.history.twin, outcome.history.survey)):
            seen |= behaviour_in(healthy)
        if new := behaviour_in(outcome.history) - seen:
            kept, seen = chosen, seen | new
        if len(kept) == AT_ONCE_MAX:
            return
