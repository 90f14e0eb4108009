"""The `canary` command."""

import functools
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NoReturn

import click

from canary import __version__
from canary.model.broken import broken_engines
from canary.model.errors import EXIT_BAD_INPUT, EXIT_CANNOT_JUDGE, EXIT_FINDINGS, CannotJudge, InputError
from canary.model.plain import inert
from canary.model.profile_loader import REFERENCE, bundled_profiles, load_profile
from canary.model.scenario_loader import find_scenarios, load_scenario

_targets = click.argument("targets", nargs=-1, metavar="[SCENARIO | FOLDER | NAME ...]")


def _explains_errors(command: Callable[..., int]) -> Callable[..., NoReturn]:
    @functools.wraps(command)
    def run(**options: Any) -> NoReturn:
        try:
            sys.exit(command(**options))
        except InputError as error:
            click.echo(inert(f"canary: {error}"), err=True)
            sys.exit(EXIT_BAD_INPUT)
        except CannotJudge as error:
            output = [f"  | {line}" for line in error.output.splitlines()]
            click.echo("\n".join(map(inert, [f"canary: {error.message}", *output])), err=True)
            sys.exit(EXIT_CANNOT_JUDGE)

    return run


def _workers(_: click.Context, __: click.Parameter, value: str) -> int | None:
    if value != "auto" and not (value.isdecimal() and int(value) <= 256):
        raise click.BadParameter("give `auto` or a number up to 256")
    return None if value == "auto" else int(value)


_n = click.option("-n", "workers", default="auto", callback=_workers, metavar="N", help="Cases at a time.")
_command = click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")


@click.group(context_settings={"show_default": True})
@click.version_option(__version__, prog_name="canary")
def main() -> None:
    """Test, offline, whether a coding-agent harness explains its failures while it runs."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


@main.command()
@_targets
@click.option("--engine", default=REFERENCE, metavar="PROFILE", help="A profile file, or a bundled engine's name.")
@click.option("--io", type=click.Choice(["pty", "pipe", "both"], case_sensitive=False), default="both")
@click.option("--agent", type=str.lower, default="auto", metavar="NAME", help="claude, codex or both.")
@_n
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="S", help="Seed of tokens and prose.")
@click.option("--out", type=Path, default=".canary", metavar="DIR", help="Where red cases leave their bundles.")
@click.option("--json", type=Path, metavar="FILE", help="Write a JSON report.")
@click.option("--junit", type=Path, metavar="FILE", help="Write a JUnit report.")
@click.option("--baseline", type=Path, metavar="FILE", help="Findings listed here do not fail the run.")
@click.option("--update-baseline", is_flag=True, help="Write this run's findings to the baseline.")
@click.option("-v", "--verbose", is_flag=True, help="Also say why each check passed or skipped.")
@_explains_errors
def run(targets: tuple[str, ...], workers: int | None, verbose: bool, **options: Any) -> int:
    """Grade an engine on scenarios: the bundled ones, unless you name others.

    Exits 0 if nothing failed, 1 on findings, 2 on bad input, and 125 if the engine could not be judged.
    """
    from canary.cli.grading import grade

    return grade(load_profile(options["engine"]), find_scenarios(targets), options, workers, verbose)


@main.command("list")
@_targets
@click.option("--engines", is_flag=True, help="List the bundled engines instead.")
@_explains_errors
def list_(targets: tuple[str, ...], engines: bool) -> int:
    """List scenarios: the bundled ones, unless you name others."""
    if engines:
        rows = [(name, path.read_text("utf-8").partition("\n")[0][2:]) for name, path in bundled_profiles().items()]
        rows += [(name, f"Broken: {engine.about}") for name, engine in broken_engines().items()]
    else:
        scenarios = [load_scenario(path) for path in find_scenarios(targets)]
        rows = [(s.name, s.file.title + "".join(f" #{tag}" for tag in s.file.tags)) for s in scenarios]
    width = max(len(name) for name, _ in rows)
    click.echo("\n".join(inert(f"{name:{width}}  {about}".rstrip()) for name, about in rows))
    return 0


@main.command()
@_n
@click.option("--json", "json_path", type=Path, metavar="FILE", help="Write a JSON report.")
@_explains_errors
def selftest(workers: int | None, json_path: Path | None) -> int:
    """Show that each check catches the nearly-right engines meant for it, and no sound one."""
    from canary.cli.selftest import selftest

    return selftest(json_path, workers)


@main.command()
@click.option("-o", "--output", type=Path, default="canary.toml", metavar="FILE", help="Where to write the profile.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@_command
@_explains_errors
def init(output: Path, force: bool, command: tuple[str, ...]) -> int:
    """Watch COMMAND run with healthy stubs, and write a profile for it.

    Exits 0 if the profile works, 1 if it needs a hand, and 125 if the command never called a stub.
    """
    from canary.cli.init import probe

    _refuse_to_replace(output, force)
    outcome = probe(list(command), output)
    _write(output, outcome.text)
    then = "Grade it with" if outcome.works else "Mend that, then run"
    lines = [*outcome.told, f"Wrote {output}. {then}: {shlex.join(['canary', 'run', '--engine', str(output)])}"]
    click.echo("\n".join(map(inert, lines)))
    return 0 if outcome.works else EXIT_FINDINGS


@main.command("exec")
@click.argument("scenario")
@click.option("--work", type=click.Choice(["iterations", "tasks"]), default="iterations", help="As in a profile.")
@click.option("--says-done", metavar="MARKER", help="The completion marker, as in a profile.")
@click.option("--hold", type=click.FloatRange(0, 3600), default=2.0, metavar="S", help="How long a hold lasts.")
@click.option("--calls", type=Path, metavar="FILE", help="Write the stubs' calls and planted tokens as JSON.")
@_command
@_explains_errors
def exec_(
    scenario: str,
    work: Literal["iterations", "tasks"],
    says_done: str | None,
    hold: float,
    calls: Path | None,
    command: tuple[str, ...],
) -> int:
    """Run COMMAND here, with stubs on PATH that play SCENARIO. Exits with its code."""
    from canary.cases import open_stubs
    from canary.cli.execute import execute

    return execute(open_stubs(scenario, work, says_done, hold), list(command), calls)


@main.command()
@click.argument("transcript", type=Path)
@click.option("-o", "--output", type=Path, metavar="FILE", help="Where to write the scenario. Default: stdout.")
@click.option("--exit", "exit_code", type=click.IntRange(0, 255), metavar="CODE", help="How the agent exited.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
@_explains_errors
def record(transcript: Path, output: Path | None, exit_code: int | None, force: bool) -> int:
    """Turn an agent's output, or a runplan run's folder, into a scenario that replays it."""
    from canary.cli.record import scenario_of

    text = scenario_of(transcript, exit_code)
    if output is None:
        click.echo(text.encode(), nl=False)
    else:
        _refuse_to_replace(output, force)
        _write(output, text)
        click.echo(
            inert(f"Wrote {output}. Keys and home folders are masked by their look: read it before you share it.")
        )
    return 0


def _refuse_to_replace(path: Path, force: bool) -> None:
    if path.is_file() and path.stat().st_size and not force:
        raise InputError(f"{path}: the file exists. Name another with -o, or pass --force.")


def _write(path: Path, text: str) -> None:
    from canary.report.files import write

    write(path, text.encode(errors="replace"))


if __name__ == "__main__":
    main(prog_name="canary")
