"""The commands that look for failures which nobody wrote down, and those that repeat one."""

import datetime
from pathlib import Path
from typing import Any

import click

from canary.cli import options
from canary.model.errors import InputError, nearest
from canary.model.profile_loader import REFERENCE, load_profile
from canary.model.scenario_loader import find_scenarios


def _searches(command: options.Command) -> options.Command:
    out = options.out(about="Where each failure leaves its scenario and its bundle.")
    for option in (options.reports, out, options.shard, options.tx, options.workers, options.minutes(None)):
        command = option(command)
    return command


@click.command()
@options.seeds
@options.engine(default=REFERENCE, help="The reference, a bundled broken engine, or a Python file that patches it.")
@_searches
@options.explains_errors
def sim(**given: Any) -> int:
    """Run generated scenarios through runplan's core on virtual time, and shrink those that fail."""
    return _search(True, io="pipe", agent="claude", baseline=None, **given)


@click.command()
@options.seeds
@options.engine(default=REFERENCE)
@options.io
@click.option("--agent", type=str.lower, default="claude", metavar="NAME", help="claude or codex.")
@_searches
@options.baseline
@options.explains_errors
def explore(**given: Any) -> int:
    """Run generated scenarios on any harness with real processes; confirm and shrink those that fail."""
    return _search(False, **given)


def _search(virtual: bool, engine: str, agent: str, baseline: Path | None, out: Path, **given: Any) -> int:
    from canary.agents.personas import PERSONAS
    from canary.execution.grading import Outputs
    from canary.execution.jobs import Source
    from canary.execution.searching import search
    from canary.execution.workers import Workers, shard_of
    from canary.model.baseline import load_baseline
    from canary.report import files

    if agent not in PERSONAS:
        raise InputError(f"{agent!r} is not a choice of agent. {nearest(agent, PERSONAS)}")
    source = Source(load_profile(engine), virtual, given["io"], agent)
    rows = load_baseline(baseline, source.profile.file.name, may_be_new=False).findings if baseline else []
    seeds, pool = shard_of(given["seeds"], given["shard"]), Workers(given["workers"], given["tx"])
    outputs = Outputs(out, {name: given[name] for name in options.REPORTS}, wants_timelines=bool(given["html"]))
    outputs.prepare([Path(engine), *filter(None, [baseline])])
    findings = search(source, seeds, outputs, pool, {row.check for row in rows}, given["seconds"])
    click.echo("\n".join(findings.lines()))
    files.write_reports(findings.as_summary(), {**outputs.reports, "json": None})
    if given["json"]:
        files.write(given["json"], files.json_of(findings.as_table()))
    return findings.exit_code


@click.command()
@click.argument("bundle", type=Path)
@options.engine(help="Run it on this engine, not on the bundle's.")
@click.option("--judge", is_flag=True, help="Run nothing: judge the saved history with today's checks.")
@options.out()
@options.explains_errors
def repro(bundle: Path, engine: str | None, judge: bool, out: Path) -> int:
    """Run the case in BUNDLE again, and say whether the same check fails. Exits 1 if any does."""
    from canary.cli.repro import repro

    if judge and engine:
        raise InputError("--judge runs no engine. Leave out one of --judge and --engine.")
    return repro(bundle, engine, judge, out)


@click.command()
@options.targets
@options.engine(default=REFERENCE)
@options.baseline
@click.option("--date", type=click.DateTime(["%Y-%m-%d"]), help="The day whose seeds to take. Default: today, in UTC.")
@options.minutes(10)
@options.workers
@options.shard
@options.out(".canary/nightly", "Where the reports and the bundles go.")
@options.explains_errors
def nightly(
    targets: tuple[str, ...], engine: str, date: datetime.datetime | None, workers: int | None, **given: Any
) -> int:
    """The gate: the catalogue, the self-test and the day's seeds. It never retries to green."""
    from canary.cli.nightly import nightly
    from canary.execution.workers import Workers

    day = (date or datetime.datetime.now(datetime.UTC)).date()
    return nightly(load_profile(engine), find_scenarios(targets), date=day, workers=Workers(workers), **given)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Loopback port; 0 is any free one.")
@options.explains_errors
def worker(port: int) -> int:
    """Work for one run of another canary, which names this port with --tx. Whoever reaches it can run any code."""
    from canary.cli.worker import serve_one

    return serve_one(port)


COMMANDS = (sim, explore, repro, nightly, worker)
