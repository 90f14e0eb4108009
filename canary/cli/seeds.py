"""The commands that look for failures which nobody wrote down, and those that repeat one."""

import datetime
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from canary.agents.personas import PERSONAS, one_of
from canary.cli import options
from canary.errors import EXIT_FINDINGS, InputError
from canary.spec import DEFAULT_AGENT
from canary.spec.profile_loader import REFERENCE, load_profile, load_profile_to_run


def _searches(command: options.CommandFunction) -> options.CommandFunction:
    out = options.out(about="Where each failure leaves its scenario and its bundle.")
    for option in (options.reports, out, options.shard, options.tx, options.workers, options.minutes(None)):
        command = option(command)
    return command


@click.command()
@options.seeds
@options.harness(default=REFERENCE, help="The reference, or a broken runplan: bundled, or a Python file.")
@_searches
@options.explains_errors
def sim(**given: Any) -> int:
    """Run generated scenarios through runplan's core on virtual time, and shrink those that fail."""
    return _search(True, io="pipe", agent=DEFAULT_AGENT, baseline=None, fail_on=None, no_sandbox=False, **given)


@click.command()
@options.seeds
@options.harness(default=REFERENCE)
@click.option("--io", type=click.Choice(["pty", "pipe", "both"], case_sensitive=False), default="both")
@click.option("--agent", type=str.lower, default=DEFAULT_AGENT, metavar="NAME", help=f"{one_of(PERSONAS)}.")
@_searches
@options.fail_on
@options.baseline
@options.no_sandbox
@options.explains_errors
def explore(**given: Any) -> int:
    """Run generated scenarios on any harness with real processes; confirm and shrink those that fail."""
    return _search(False, **given)


def _search(virtual: bool, harness: str, agent: str, baseline: Path | None, out: Path, **given: Any) -> int:
    from canary.execution.cases import require_choice
    from canary.execution.commands.grading import Outputs
    from canary.execution.commands.searching import search
    from canary.execution.jobs import Source
    from canary.execution.scheduling.workers import Workers, shard_of
    from canary.findings.gate import Gate, fail_on_of
    from canary.report import files
    from canary.spec.baseline import load_baseline

    require_choice(agent, list(PERSONAS), "agent")
    source = Source(load_profile_to_run(harness, given["no_sandbox"]), virtual, given["io"], agent)
    known = load_baseline(baseline, source.profile.file.name, may_be_new=False) if baseline else None
    gate = Gate(known, fail_on_of(given["fail_on"], source.profile))
    seeds, workers = shard_of(given["seeds"], given["shard"]), Workers(given["workers"], given["tx"])
    outputs = Outputs(out, {name: given[name] for name in options.REPORTS}, wants_timelines=bool(given["html"]))
    outputs.prepare([Path(harness), *filter(None, [baseline])])
    report = search(source, seeds, outputs, workers, gate, given["seconds"])
    options.echo_lines(report.lines())
    unwritten = files.write_reports(report.as_summary(), {**outputs.reports, "json": None})
    if given["json"]:
        unwritten += files.write_each({given["json"]: files.json_of(report.as_table())})
    return options.exit_code_after(unwritten, report.exit_code)


@click.command()
@click.argument("bundle", type=Path)
@options.harness(help="Run it on this harness, not on the bundle's.")
@click.option("--judge", is_flag=True, help="Run nothing: judge the saved history with today's checks.")
@options.fail_on
@options.out()
@options.no_sandbox
@options.explains_errors
def repro(bundle: Path, harness: str | None, judge: bool, fail_on: str | None, out: Path, no_sandbox: bool) -> int:
    """Run the case in BUNDLE on this checkout, and say whether the same defect shows. Exits 1 if the gate fails."""
    from canary.execution.bundles import replay
    from canary.execution.bundles.harness_version import harness_of
    from canary.execution.bundles.writer import versions
    from canary.findings.gate import Gate, fail_on_of
    from canary.history.bundle import load_record
    from canary.report import repro as words

    if judge and harness:
        raise InputError("--judge runs no harness. Leave out one of --judge and --engine.")
    folder = bundle.parent if bundle.is_file() else bundle
    record = load_record(folder)
    options.echo_lines(words.opening(record, versions(), harness, judge))
    if judge:
        case, result = record.case, replay.judge_bundle(folder, record)
    else:
        case = replay.case_in(folder, record, Path.cwd())
        if harness:
            case = replace(case, profile=load_profile(harness))
        if no_sandbox:
            case = replace(case, profile=case.profile.with_sandbox(False))
        for line in words.what_is_tested(case.profile, harness_of(case.profile), Path.cwd()):
            click.echo(line)
        result, project = replay.run_again(case, folder, out)
        if project and record.project and project.tree != record.project.tree:
            click.echo(words.project_has_changed(project))
    gate = Gate(fail_on=fail_on_of(fail_on, case.profile))
    result, again = gate.mark(result), replay.failed_again(record.result, result)
    options.echo_lines(words.closing(record.result, result, again, judge, gate.fail_on))
    return EXIT_FINDINGS if result.fails_gate else 0


@click.command()
@options.targets
@options.harness(default=REFERENCE)
@options.fail_on
@options.baseline
@click.option("--date", type=click.DateTime(["%Y-%m-%d"]), help="The day whose seeds to take. Default: today, in UTC.")
@options.minutes(10)
@options.workers
@options.shard
@options.out(".canary/nightly", "Where the reports and the bundles go.")
@options.no_sandbox
@options.explains_errors
def nightly(
    targets: tuple[str, ...], harness: str, date: datetime.datetime | None, workers: int | None, **given: Any
) -> int:
    """Run the scenarios, then new generated ones. A failure that passes on a second try still counts."""
    from canary.execution.commands.nightly import nightly
    from canary.execution.scheduling.workers import Workers
    from canary.execution.varying import find_targets
    from canary.findings.gate import fail_on_of

    day = (date or datetime.datetime.now(datetime.UTC)).date()
    profile, found = load_profile_to_run(harness, given.pop("no_sandbox")), find_targets(targets, all_variations=True)
    given["fail_on"] = fail_on_of(given["fail_on"], profile)
    night = nightly(profile, found, date=day, workers=Workers(workers), show=options.echo_lines, **given)
    options.echo_lines(night.lines())
    if not night.unwritten:
        click.echo(f"Reports and bundles are in {given['out']}")
    return options.exit_code_after(night.unwritten, night.exit_code)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Loopback port; 0 is any free one.")
@options.explains_errors
def worker(port: int) -> int:
    """Work for one run of another canary, which names this port with --tx. It runs any code that it is sent."""
    from canary.cli.worker import serve_one

    return serve_one(port)


COMMANDS = (sim, explore, repro, nightly, worker)
