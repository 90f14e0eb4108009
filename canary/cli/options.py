"""What the commands of `canary` share: their options, and how an error is shown."""

import functools
import math
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import click

from canary.cli.utf8 import foreign_name
from canary.errors import EXIT_BAD_INPUT, EXIT_CANNOT_JUDGE, EXIT_INTERRUPTED, CannotJudge, InputError
from canary.runner.box.machine_limits import limit_behind
from canary.text.plain import inert

CommandFunction = Callable[..., Any]

SEED_MAX = 2**63 - 1
_WORKERS_MAX = 256  # More than these is surely a slip of the hand.
_MINUTES_MAX = 10_000  # About a week.
REPORTS = {
    "json": "a JSON report",
    "junit": "a JUnit report",
    "html": "a page that shows why each case failed",
    "sarif": "a SARIF report, with which GitHub shows findings on their lines",
}


def explains_errors(command: Callable[..., int]) -> Callable[..., NoReturn]:
    @functools.wraps(command)
    def run(**options: Any) -> NoReturn:
        try:
            if name := foreign_name(options.values()):
                raise InputError(f"{name}: the name is not UTF-8. Rename it.")
            sys.exit(command(**options))
        except InputError as error:
            click.echo(inert(f"canary: {error}"), err=True)
            sys.exit(EXIT_BAD_INPUT)
        except CannotJudge as error:
            output = [f"  | {line}" for line in error.output.splitlines()[-error.LINES_SHOWN :]]
            click.echo("\n".join(map(inert, [f"canary: {error.message}", *output])), err=True)
            sys.exit(EXIT_CANNOT_JUDGE)
        except KeyboardInterrupt:
            sys.exit(EXIT_INTERRUPTED)
        except (OSError, RuntimeError) as error:
            if (limit := limit_behind(error)) is None:
                raise
            click.echo(inert(f"canary: {limit}"), err=True)
            sys.exit(EXIT_CANNOT_JUDGE)

    return run


def echo_lines(lines: list[str]) -> None:
    click.echo("\n".join(lines))


def exit_code_after(unwritten: list[str], code: int) -> int:
    """Says which files could not be written. That fails a run that had passed, and hides no other verdict."""
    for problem in unwritten:
        click.echo(inert(f"canary: {problem}"), err=True)
    return EXIT_BAD_INPUT if unwritten and code == 0 else code


def pairs(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    for value in values:
        if not value.partition("=")[0] or "=" not in value:
            raise click.BadParameter(f"{value!r} must be a name, then `=`, then a text.")
        if value.encode(errors="replace").decode() != value:
            raise click.BadParameter(f"{value!a} is not UTF-8.")
    return {name: text for name, _, text in (value.partition("=") for value in values)}


def _workers(_: click.Context, __: click.Parameter, value: str) -> int | None:
    if value != "auto" and not (re.fullmatch("[0-9]{1,3}", value) and int(value) <= _WORKERS_MAX):
        raise click.BadParameter(f"give `auto` or a number up to {_WORKERS_MAX}")
    return None if value == "auto" else int(value)


def _shard(_: click.Context, __: click.Parameter, value: str) -> tuple[int, int]:
    if not (match := re.fullmatch("([0-9]{1,6})/([0-9]{1,6})", value)) or not 0 < int(match[1]) <= int(match[2]):
        raise click.BadParameter("give I/N with I from 1 to N, such as 2/4")
    return int(match[1]), int(match[2])


def _seeds(_: click.Context, __: click.Parameter, value: str) -> range:
    match = re.fullmatch("([0-9]{1,19})(?::([0-9]{1,19}))?", value.strip().replace("_", ""))
    seeds = range(int(match[1]), int(match[2] or int(match[1]) + 1)) if match else range(0)
    if not seeds or seeds.stop > SEED_MAX:
        raise click.BadParameter("give A:B with A below B, such as 0:1000, which is seeds 0 to 999; or one seed")
    return seeds


def _tx(_: click.Context, __: click.Parameter, specs: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.match(r"([0-9]{1,2}\*)?(popen\b|(ssh|socket|vagrant_ssh)=.)", spec) for spec in specs):
        raise click.BadParameter("give a gateway such as ssh=HOST//python=PATH or socket=127.0.0.1:PORT")
    return specs


def _minutes(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and (math.isnan(value) or not 0 < value <= _MINUTES_MAX):
        raise click.BadParameter(f"give a number above 0, up to {_MINUTES_MAX}")
    return value and value * 60


def reports(command: CommandFunction) -> CommandFunction:
    for name, about in reversed(REPORTS.items()):
        command = click.option(f"--{name}", type=Path, metavar="FILE", help=f"Write {about}.")(command)
    return command


def harness(**settings: Any) -> Callable[[CommandFunction], CommandFunction]:
    return click.option(
        "--engine", "harness", metavar="PROFILE", **{"help": "A profile file, or a bundled harness's name.", **settings}
    )


def out(
    default: str = ".canary", about: str = "Where red cases leave their bundles."
) -> Callable[[CommandFunction], CommandFunction]:
    return click.option("--out", type=Path, default=default, metavar="DIR", help=about)


def minutes(default: float | None) -> Callable[[CommandFunction], CommandFunction]:
    about = "Hand out no more seeds after this long."
    return click.option("--minutes", "seconds", type=float, default=default, callback=_minutes, metavar="M", help=about)


targets = click.argument("targets", nargs=-1, metavar="[SCENARIO | FOLDER | NAME ...]")
command = click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
workers = click.option(
    "-n", "workers", default="auto", callback=_workers, metavar="N", help="Cases, or jobs of seeds, at a time."
)
tx = click.option("--tx", multiple=True, callback=_tx, metavar="SPEC", help="A remote xdist worker. May be repeated.")
shard = click.option("--shard", default="1/1", callback=_shard, metavar="I/N", help="Do only this part of the work.")
seeds = click.option(
    "--seeds", required=True, callback=_seeds, metavar="A:B", help="From seed A up to, but without, B."
)
io = click.option(
    "--io",
    type=click.Choice(["auto", "pty", "pipe", "both"], case_sensitive=False),
    default="auto",
    help="What the harness prints to. auto, the default, is a pipe, and a pty too wherever that can differ.",
)
fail_on = click.option(
    "--fail-on",
    type=click.Choice(["high", "medium", "advice"], case_sensitive=False),
    help="The lowest severity that fails the run. Default: the profile's fail_on, or else every finding.",
)
no_sandbox = click.option("--no-sandbox", is_flag=True, help="Let the harness change any file of yours.")
baseline = click.option("--baseline", type=Path, metavar="FILE", help="Findings listed here do not fail the run.")
