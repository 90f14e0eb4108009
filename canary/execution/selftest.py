"""`canary selftest`: every broken engine must be caught by its check, and no sound one by any."""

import tempfile
from pathlib import Path

from canary.checks import CHECKS
from canary.execution import bundle_writer
from canary.execution.cases import cases_of, load
from canary.execution.collector import ResultCollector
from canary.execution.grading import Outputs, grade
from canary.execution.workers import Workers
from canary.model.broken import Broken, broken_engines
from canary.model.case import Case
from canary.model.profile_loader import REFERENCE, load_profile
from canary.model.scenario_loader import find_scenarios
from canary.report.matrix import Matrix, Row
from canary.sim.invariants import INVARIANTS

SOUND = (REFERENCE, "shell-loop")


def selftest(workers: Workers, out: Path) -> Matrix:
    """Most cases are meant to be red. Only those that went otherwise than stated leave a bundle in `out`."""
    broken = broken_engines()
    cases = _cases(broken)
    collector, title = ResultCollector("selftest"), f"Running {len(broken)} broken engines and {len(SOUND)} sound ones"
    with tempfile.TemporaryDirectory() as scratch:
        grade(cases, collector, Outputs(Path(scratch)), workers, "quiet", title)
        summary = collector.summary
        if summary.interrupted:
            raise KeyboardInterrupt
        results = [
            result
            if result.engine in broken and Row(broken[result.engine], result).ok
            else bundle_writer.move(result, out)
            for result in summary.ordered
        ]
    by_engine = {result.engine: result for result in results}
    rows = [Row(engine, by_engine.get(name)) for name, engine in broken.items()]
    controls = [result for result in results if result.engine in SOUND]
    return Matrix(rows, [*CHECKS, *INVARIANTS], controls, len(summary.unjudged))


def _cases(broken: dict[str, Broken]) -> list[Case]:
    """Each broken engine on its scenario, then the sound engines on each of those scenarios that they can run."""
    scenarios = {engine.scenario: load(find_scenarios([engine.scenario])[0]) for engine in broken.values()}
    pairs = [(engine.name, engine.scenario) for engine in broken.values()]
    pairs += [
        (engine, name) for name in scenarios for engine in SOUND if engine == REFERENCE or not scenarios[name].file.sim
    ]
    profiles = {name: load_profile(name) for name in (*broken, *SOUND)}
    # A pipe hides no fault that a pty shows.
    return [cases_of(scenarios[name], profiles[engine], "pipe", "auto", 0)[0] for engine, name in pairs]
