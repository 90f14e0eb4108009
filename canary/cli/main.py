"""The `canary` command."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from canary import __version__
from canary.model.errors import EXIT_BAD_INPUT, InputError
from canary.model.plain import inert
from canary.model.profile_loader import REFERENCE, broken_engines, bundled_profiles, load_profile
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

    return run


def _workers(_: click.Context, __: click.Parameter, value: str) -> int | None:
    if value != "auto" and not (value.isdecimal() and int(value) <= 256):
        raise click.BadParameter("give `auto` or a number up to 256")
    return None if value == "auto" else int(value)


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
@click.option("--agent", type=click.Choice(["claude", "codex", "both"], case_sensitive=False), default="claude")
@click.option("-n", "workers", default="auto", callback=_workers, metavar="N", help="Cases at a time.")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, metavar="S", help="Seed of tokens and prose.")
@click.option("--out", type=Path, default=".canary", metavar="DIR", help="Where red cases leave their bundles.")
@click.option("--json", type=Path, metavar="FILE", help="Write a JSON report.")
@click.option("--junit", type=Path, metavar="FILE", help="Write a JUnit report.")
@click.option("-v", "--verbose", is_flag=True, help="Also say why each check passed or skipped.")
@_explains_errors
def run(targets: tuple[str, ...], workers: int | None, verbose: bool, **options: Any) -> int:
    """Grade an engine on scenarios: the bundled ones, unless you name others.

    Exits 0 if nothing failed, 1 on findings, 2 on bad input, and 125 if the engine could not be judged.
    """
    profile = load_profile(options["engine"])
    paths = find_scenarios(targets)
    for path in paths:
        load_scenario(path)

    from canary.cli.grading import grade

    return grade(profile.file.name, paths, options, workers, verbose)


@main.command("list")
@_targets
@click.option("--engines", is_flag=True, help="List the bundled engines instead.")
@_explains_errors
def list_(targets: tuple[str, ...], engines: bool) -> int:
    """List scenarios: the bundled ones, unless you name others."""
    if engines:
        rows = [(name, path.read_text("utf-8").split("\n")[0].strip('#" ')) for name, path in _engines().items()]
    else:
        scenarios = [load_scenario(path) for path in find_scenarios(targets)]
        rows = [(s.name, s.file.title + "".join(f" #{tag}" for tag in s.file.tags)) for s in scenarios]
    width = max(len(name) for name, _ in rows)
    click.echo("\n".join(inert(f"{name:{width}}  {about}".rstrip()) for name, about in rows))
    return 0


def _engines() -> dict[str, Path]:
    return {**bundled_profiles(), **broken_engines()}


if __name__ == "__main__":
    main(prog_name="canary")
