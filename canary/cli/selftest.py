"""`canary selftest`: every broken engine must be caught by its check, and no sound one by any."""

import tempfile
from pathlib import Path

import click

from canary.checks import CHECKS
from canary.cli.grading import run_pytest
from canary.model.broken import broken_engines
from canary.model.errors import EXIT_FINDINGS
from canary.model.profile_loader import REFERENCE
from canary.model.scenario_loader import find_scenarios
from canary.report import files, matrix
from canary.report.summary import Summary
from canary.report.terminal import TerminalReport

SOUND = (REFERENCE, "shell-loop")


def selftest(json_path: Path | None, workers: int | None) -> int:
    broken = broken_engines()
    scenarios = dict.fromkeys(engine.scenario for engine in broken.values())
    pairs = [(engine.name, engine.scenario) for engine in broken.values()]
    pairs += [(engine, scenario) for scenario in scenarios for engine in SOUND]
    if json_path:
        files.write(json_path, b"")
    summary = Summary("selftest")
    report = TerminalReport(f"Running {len(broken)} broken engines and {len(SOUND)} sound ones", len(pairs), "quiet")
    with tempfile.TemporaryDirectory() as out:
        args = [f"--canary-out={out}", "--canary-io=pipe"]  # A pipe hides no fault that a pty shows.
        args += [f"--canary-pair={engine}={find_scenarios([scenario])[0]}" for engine, scenario in pairs]
        if trouble := run_pytest(args, len(pairs), workers, report, summary):
            return trouble
    if summary.interrupted:
        return summary.exit_code
    by_engine = {result.engine: result for result in summary.results}
    rows = [matrix.Row(engine, by_engine.get(name)) for name, engine in broken.items()]
    controls = [result for result in summary.ordered if result.engine in SOUND]
    click.echo("\n".join(matrix.lines(rows, list(CHECKS), controls)))
    if json_path:
        files.write(json_path, matrix.as_json(rows, controls))
    sound = all(row.ok for row in rows) and not summary.unjudged and not any(r.verdict.red for r in controls)
    return 0 if sound else EXIT_FINDINGS
