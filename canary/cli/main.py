"""The `canary` command."""

import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import click

from canary import __version__
from canary.agents.personas import PERSONAS, one_of
from canary.cli import options, seeds
from canary.cli.utf8 import restart_in_utf8
from canary.errors import EXIT_FINDINGS, InputError, nearest
from canary.spec import Scenario
from canary.spec.broken import broken_harnesses
from canary.spec.profile_loader import REFERENCE, bundled_profiles, load_profile_to_run
from canary.spec.scenario_loader import find_scenarios, load_scenario
from canary.text.plain import inert


@click.group(context_settings={"show_default": True})
@click.version_option(__version__, prog_name="canary")
def main() -> None:
    """Test, offline, whether a coding-agent harness explains its failures while it runs."""
    restart_in_utf8()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


@main.command()
@options.targets
@options.harness(default=REFERENCE)
@options.io
@click.option("--agent", type=str.lower, default="auto", metavar="NAME", help=f"{one_of([*PERSONAS, 'both'])}.")
@options.workers
@options.tx
@options.shard
@click.option("--seed", type=click.IntRange(0, options.SEED_MAX), default=0, metavar="S", help="Varies what stubs say.")
@options.out()
@options.reports
@options.fail_on
@options.baseline
@options.no_sandbox
@click.option("--update-baseline", is_flag=True, help="Write this run's findings to the baseline.")
@click.option("--each-case", is_flag=True, help="Print a line for each case, as when scenarios are named one by one.")
@click.option("-v", "--verbose", is_flag=True, help="As --each-case, and say why each check passed or skipped.")
@options.explains_errors
def run(targets: tuple[str, ...], harness: str, baseline: Path | None, out: Path, verbose: bool, **given: Any) -> int:
    """Grade a harness on scenarios: the bundled ones and the variations of its healthy run, unless you name others.

    Exits 0 if nothing failed, 1 on findings, 2 on bad input, and 125 if the harness could not be judged.
    """
    from canary.execution.commands.collector import ResultCollector
    from canary.execution.commands.grading import Outputs, cases_in, grade
    from canary.execution.scheduling.workers import Workers
    from canary.execution.varying import find_targets, vary_jobs
    from canary.findings.gate import fail_on_of

    profile = load_profile_to_run(harness, given["no_sandbox"])
    # A baseline must hold for `nightly` too, which runs every case and every variation.
    paths, wanted = find_targets(targets, all_variations=given["update_baseline"])
    how = given["io"], given["agent"], given["seed"], given["shard"]
    cases, vary = cases_in(profile, paths, *how), vary_jobs(profile, wanted, *how)
    collector = ResultCollector(
        profile.file.name, baseline, given["update_baseline"], fail_on_of(given["fail_on"], profile)
    )
    outputs = Outputs(out, {name: given[name] for name in options.REPORTS}, wants_timelines=bool(given["html"]))
    outputs.prepare([*paths, Path(harness), *filter(None, [baseline])])
    is_one_by_one = len(paths) <= len(targets) and not wanted.the_default  # No target stands for many scenarios.
    each_case = given["each_case"] or is_one_by_one
    is_auto = given["io"] == "auto" and not given["update_baseline"]
    workers, detail = Workers(given["workers"], given["tx"]), _detail(verbose, each_case)
    grade(cases, collector, outputs, workers, detail, pty_only_where_it_matters=is_auto, vary=vary)
    return options.exit_code_after(collector.summary.unwritten, collector.summary.exit_code)


def _detail(verbose: bool, each_case: bool) -> Literal["verbose", "normal", "short"]:
    if verbose:
        return "verbose"
    return "normal" if each_case else "short"


@main.command("list")
@options.targets
@options.harness(help="Also list the variations of this harness, for which it is run with healthy agents.")
@click.option("--save", type=Path, metavar="DIR", help="Write each variation that is listed to a file in this folder.")
@click.option("--engines", "harnesses", is_flag=True, help="List the bundled harnesses instead.")
@options.no_sandbox
@options.explains_errors
def list_(targets: tuple[str, ...], harness: str | None, save: Path | None, harnesses: bool, no_sandbox: bool) -> int:
    """List scenarios: the bundled ones, unless you name others."""
    if save and not harness:
        raise InputError("--save writes the variations of a harness. Name that with --engine.")
    if harnesses:
        rows = [(name, path.read_text("utf-8").partition("\n")[0][2:]) for name, path in bundled_profiles().items()]
        rows += [(name, f"Broken: {harness.about}") for name, harness in broken_harnesses().items()]
    elif harness:
        from canary.execution.commands.listing import scenarios_for

        rows = list(map(_row_of, scenarios_for(load_profile_to_run(harness, no_sandbox), targets, save)))
    else:
        rows = [_row_of(load_scenario(path)) for path in find_scenarios(targets)]
    width = max(len(name) for name, _ in rows)
    click.echo("\n".join(inert(f"{name:{width}}  {about}".rstrip()) for name, about in rows))
    return 0


def _row_of(scenario: Scenario) -> tuple[str, str]:
    return scenario.name, scenario.file.title + "".join(f" #{tag}" for tag in scenario.file.tags)


@main.command()
@click.argument("words", nargs=-1, metavar="[CODE | CHECK]")
@options.explains_errors
def explain(words: tuple[str, ...]) -> int:
    """Explain a finding's code: why it matters, a wrong and a right harness, and how to declare it a choice.

    With a check's name, list its codes. With nothing, list all codes.
    """
    from canary.explain.terminal import explanation

    # A shell makes two words of a pasted `[high: code]`.
    options.echo_lines(explanation(" ".join(words)))
    return 0


@main.command()
@options.workers
@click.option("--json", "json_path", type=Path, metavar="FILE", help="Write a JSON report.")
@click.option("--full", is_flag=True, help="Run each sound pocket harness on every scenario, on a pty and on a pipe.")
@options.out(about="Where cases that did not go as stated leave their bundles.")
@options.explains_errors
def selftest(workers: int | None, json_path: Path | None, full: bool, out: Path) -> int:
    """Show that each check catches the nearly-right harnesses meant for it, and no sound one."""
    from canary.execution.commands.selftest import selftest
    from canary.execution.scheduling.workers import Workers
    from canary.report import files

    if json_path:
        files.clear(json_path)
    matrix = selftest(Workers(workers), out, full)
    options.echo_lines(matrix.lines())
    unwritten = files.write_each({json_path: files.json_of(matrix.as_table())}) if json_path else []
    return options.exit_code_after(unwritten, 0 if matrix.ok else EXIT_FINDINGS)


@main.command()
@click.option("-o", "--output", type=Path, default="canary.toml", metavar="FILE", help="Where to write the profile.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@click.option("--env", multiple=True, callback=options.pairs, metavar="NAME=VALUE", help="A variable that it needs.")
@click.option(
    "--file", "files", multiple=True, callback=options.pairs, metavar="NAME=TEXT", help="A file that it needs."
)
@click.option("--from-home", multiple=True, metavar="PATH", help="A part of your home folder that it needs.")
@click.option("--submit", metavar="LINE", help="For a server: a shell line that hands it {{ task.prompt | quote }}.")
@options.no_sandbox
@options.command
@options.explains_errors
def init(output: Path, force: bool, command: tuple[str, ...], **given: Any) -> int:
    """Try COMMAND with stubs in a copy of this folder, and write a profile for it.

    --env, --file and --from-home may be repeated. They go into the profile, so give made-up keys.

    Exits 0 if the profile works, 1 if it needs a hand, and 125 if the command never called a stub.
    """
    from canary.onboarding.command import Given
    from canary.onboarding.init import probe
    from canary.spec.document import leaves_workspace

    def tell(lines: Iterable[str]) -> None:
        for line in lines:
            click.echo(inert(line))

    _refuse_to_replace(output, force)
    from_home = [name.removeprefix("~/").removeprefix(f"{Path.home()}/") for name in given["from_home"]]
    if outside := [name for name in from_home if leaves_workspace(name)]:
        raise InputError(f"--from-home: {outside[0]!r} is not inside the home folder. Give it as in `.my-loop`.")
    if given["submit"] and "task.prompt" not in given["submit"]:
        raise InputError("--submit: it does not pass the task on. Put {{ task.prompt | quote }} into it.")
    needs = Given(given["env"], given["files"], from_home, given["submit"], sandbox=not given["no_sandbox"])
    outcome = probe(list(command), output, needs, tell)
    _refuse_to_replace(output, force)  # It may have been written meanwhile.
    _write(output, outcome.text)
    then = "Grade it with" if outcome.works else "Mend that, then run"
    grading = ["canary", "run", "--engine", str(output), *([] if outcome.runs_beside_itself else ["-n", "1"])]
    tell([f"Wrote {output}. {then}: {shlex.join(grading)}"])
    return 0 if outcome.works else EXIT_FINDINGS


@main.command("exec")
@click.argument("scenario")
@click.option("--work", type=click.Choice(["iterations", "tasks"]), default="iterations", help="As in a profile.")
@click.option("--says-done", metavar="MARKER", help="The completion marker, as in a profile.")
@click.option("--hold", type=click.FloatRange(0, 3600), default=2.0, metavar="S", help="How long a hold lasts.")
@click.option("--calls", type=Path, metavar="FILE", help="Write the stubs' calls and planted tokens as JSON.")
@click.option("--keep-keys", is_flag=True, help="Pass on the agents' API keys, and not made-up ones.")
@options.command
@options.explains_errors
def exec_(
    scenario: str,
    work: Literal["iterations", "tasks"],
    says_done: str | None,
    hold: float,
    calls: Path | None,
    keep_keys: bool,
    command: tuple[str, ...],
) -> int:
    """Run COMMAND here, with stubs on PATH that play SCENARIO. Exits with its code."""
    from canary.execution.cases import open_stubs
    from canary.execution.commands import stubbed_command
    from canary.report import files

    stubs = open_stubs(scenario, work, says_done, hold)
    if keys := stubbed_command.keys_without_effect(stubs.scenario.file):
        click.echo(f"canary: exec plays only the stubs, so `canary run` is needed for: {', '.join(keys)}.", err=True)
    code = stubbed_command.run_with_stubs(stubs, list(command), keep_keys)
    if stubs.keeps_commands:
        click.echo(f"canary: the command left a process running, so {stubs.bin} stays. Its stubs now exit 1.", err=True)
    if strays := stubbed_command.calls_without_task(stubs):
        advice = "Give the scenario's tasks a `match` for your prompts."
        click.echo(f"canary: {strays} of {len(stubs.calls)} calls played no task, and only said OK. {advice}", err=True)
    for note in stubs.notes:
        click.echo(inert(f"canary: {note}"), err=True)
    if calls:
        files.write(calls, files.json_of(stubbed_command.masked_report(stubs)))
    return code


@main.command()
@click.argument("transcript", type=Path)
@click.option("-o", "--output", type=Path, metavar="FILE", help="Where to write the scenario. Default: stdout.")
@click.option("--exit", "exit_code", type=click.IntRange(0, 255), metavar="CODE", help="How the agent exited.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@options.explains_errors
def record(transcript: Path, output: Path | None, exit_code: int | None, force: bool) -> int:
    """Turn an agent's output or session log, or a runplan run's folder, into a scenario that replays it."""
    from canary.onboarding.record import scenario_of

    text = scenario_of(transcript, exit_code)
    if output is None:
        click.echo(text.encode(), nl=False)
    else:
        _refuse_to_replace(output, force)
        _write(output, text)
        click.echo(
            inert(f"Wrote {output}. Secrets and home folders are masked. It still holds all that the agent said.")
        )
    return 0


@main.command()
@click.argument("name")
@options.explains_errors
def schema(name: str) -> int:
    """Print the JSON Schema of a format: scenario, profile, settings, plan, journal and others."""
    from canary.cli.schemas import TYPES, schema_of
    from canary.report.files import json_of

    if name not in TYPES:
        raise InputError(f"there is no format {name!r}. {nearest(name, TYPES)}")
    click.echo(json_of(schema_of(name)), nl=False)
    return 0


@main.command()
def mcp() -> None:
    """Serve the debugging tools to an MCP client, on stdio."""
    from canary.probe.server import serve

    serve()


def _refuse_to_replace(path: Path, force: bool) -> None:
    if path.is_file() and path.stat().st_size and not force:
        raise InputError(f"{path}: the file exists. Name another with -o, or pass --force.")


def _write(path: Path, text: str) -> None:
    from canary.report.files import write

    write(path, text.encode(errors="replace"))


for _command in seeds.COMMANDS:
    main.add_command(_command)

if __name__ == "__main__":
    main(prog_name="canary")
