"""The `runplan` command."""

import contextlib
import functools
import gc
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click
import msgspec

from canary import __version__
from canary.cli.utf8 import foreign_name, restart_in_utf8
from canary.runplan.core.errors import NextAction, RunplanError
from canary.runplan.core.settlement import Settlement
from canary.runplan.core.text import dollars, printable
from canary.runplan.core.views.display import failure_block
from canary.runplan.host import dead_runs, runs, session
from canary.runplan.host.inbox import Inbox
from canary.runplan.host.journal import has_writer
from canary.runplan.host.terminal import tolerate_closed_streams
from canary.runplan.web.listener import Listener

if TYPE_CHECKING:
    from starlette.types import ASGIApp

EXIT_BAD_INPUT = 2


class _Positive(click.FloatRange):
    def __init__(self) -> None:
        super().__init__(0, 1e9, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value!r} is not a number.", param, ctx)
        return number


_dir = click.option(
    "--dir", "runs_dir", type=Path, default=".runplan", metavar="RUNS", show_default=True, help="Where runs are kept."
)
_port = click.option("--port", type=click.IntRange(0, 65535), default=0, help="Loopback port. Default: any free one.")
_verbose = click.option("--verbose", is_flag=True, help="Print a line for every record.")


def _limits(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that override `runplan.toml`."""
    seconds = functools.partial(click.option, type=_Positive(), metavar="S")
    command = seconds("--timeout", "timeout_s", help="Stop an attempt after this long. Default: 3600.")(command)
    command = seconds("--stall", "stall_s", help="Announce an agent that is silent this long. Default: 120.")(command)
    return click.option("--jobs", type=click.IntRange(1, 256), help="Tasks at a time. Default: 4.")(command)


def _flags(given: dict[str, object]) -> dict[str, object]:
    return {name: value for name, value in given.items() if value is not None}


def _explains_errors(command: Callable[..., int]) -> Callable[..., NoReturn]:
    @functools.wraps(command)
    def run(**options: Any) -> NoReturn:
        try:
            if name := foreign_name(options.values()):
                raise RunplanError(f"{name}: the name is not UTF-8", "Rename it.")
            sys.exit(command(**options))
        except RunplanError as error:
            if options.get("as_json"):
                click.echo(error.as_json())
            _echo([f"runplan: {error.message}", *_steps(error.next_actions)], err=True)
            sys.exit(1 if isinstance(error, session.RunAborted) else EXIT_BAD_INPUT)

    return run


def _echo(lines: list[str], err: bool = False) -> None:
    click.echo("\n".join(map(printable, lines)).encode(), err=err)


def _steps(actions: list[NextAction]) -> list[str]:
    lines = []
    for action in actions:
        lines.append(f"  next: {action.description}")
        lines += [f"        {action.command}"] if action.command else []
    return lines


class _Commands(click.Group):
    def main(self, *args: Any, **options: Any) -> Any:
        tolerate_closed_streams()  # Before click prints help or a usage error.
        return super().main(*args, **options)


@click.group(cls=_Commands)
@click.version_option(__version__, prog_name="runplan")
def main() -> None:
    """Run coding agents over a plan, and say at once what failed and why."""
    restart_in_utf8()


@main.command()
@click.argument("plan", type=Path)
@_dir
@_limits
@_port
@click.option("--live-window", is_flag=True, default=None, help="Let viewers replay events and pin notes.")
@_verbose
@_explains_errors
def run(plan: Path, runs_dir: Path, port: int, verbose: bool, **given: object) -> int:
    """Run PLAN in the current git repository. Exits 0 only if every task landed."""
    listener = Listener(port)
    return _drive(
        session.start(plan, runs_dir, _flags(given), listener.url, session.build(__version__), verbose), listener
    )


def _drive(live: session.Session, listener: Listener) -> int:
    def make_app() -> "ASGIApp":
        from canary.runplan.web.control import control_app

        return control_app(live)

    listener.serve_when_called(make_app)
    settlement = live.run()
    gc.freeze()  # Or the interpreter would search all that it imported for garbage, only to exit.
    return settlement.exit_code


@main.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@_dir
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@_explains_errors
def status(run_id: str | None, runs_dir: Path, as_json: bool) -> int:
    """Say how RUN, or the latest run, stands. Exits 1 if it is partial or failed."""
    settlement = dead_runs.settle_with_leftovers(runs.find(runs_dir, run_id))
    if as_json:
        click.echo(msgspec.json.encode(settlement))
    else:
        _echo(_status_lines(settlement))
    return settlement.exit_code


def _status_lines(settlement: Settlement) -> list[str]:
    lines = [f"task {task.id} {task.status}" for task in settlement.tasks if task.status != "blocked"]
    lines += [f"task {task.id} waits for {task.waits_for}" for task in settlement.tasks if task.waits_for]
    lines += [f"task {task.id} spent {dollars(task.spent_usd)}" for task in settlement.tasks if task.spent_usd]
    for task in settlement.tasks:
        if task.approval_closed:
            lines.append(f"task {task.id} has no approval: {task.approval_closed}")
        if task.status == "blocked":
            lines += failure_block(task.id, task) + _steps(task.next_actions)
    lines.append(settlement.banner)
    if settlement.warning:
        lines.append(f"warning: {settlement.warning}")
    return lines + _steps(settlement.next_actions)


@main.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@_dir
@_explains_errors
def stop(run_id: str | None, runs_dir: Path) -> int:
    """End the agents of RUN, or of the latest run, even if its runplan process has died. It can be resumed later."""
    folder = runs.find(runs_dir, run_id)
    if os.environ.get("RUNPLAN_RUN_ID") == folder.id:
        raise RunplanError(
            f"this shell belongs to an agent or a verify command of run {folder.id}", "Use another terminal."
        )
    if has_writer(folder.journal):
        from canary.runplan.web.stopping import stop_live_run

        stop_live_run(folder)
        _echo([f"run {folder.id} is stopped, with all its agents"])
    elif dead_runs.end_processes(folder):
        _echo([f"run {folder.id} has no runplan process; the processes that it had left are ended"])
    else:
        _echo([f"run {folder.id} is not running, and no process of it was found on this machine"])
    return 0


@main.command()
@click.argument("run_id", metavar="[RUN]", required=False)
@_dir
@click.option("--retry", multiple=True, metavar="TASK", help="Try a blocked task again. May be repeated.")
@_limits
@_port
@_verbose
@_explains_errors
def resume(
    run_id: str | None, runs_dir: Path, retry: tuple[str, ...], port: int, verbose: bool, **given: object
) -> int:
    """Go on with RUN, or the latest run, after a crash, an interrupt or a usage limit. No work is redone."""
    folder, listener = runs.find(runs_dir, run_id), Listener(port)
    return _drive(
        session.resume(folder, retry, _flags(given), listener.url, session.build(__version__), verbose), listener
    )


@main.command()
@click.argument("approval_id", metavar="ID")
@_dir
@click.option("--revoke", is_flag=True, help="Refuse it, or take back an approval that has not been used.")
@click.option("--amount", type=_Positive(), metavar="USD", help="Approve this amount instead of the proposed one.")
@_explains_errors
def approve(approval_id: str, runs_dir: Path, revoke: bool, amount: float | None) -> int:
    """Answer a spend proposal, or a task that waits for a decision."""
    if "RUNPLAN_RUN_ID" in os.environ or "RUNPLAN_ATTEMPT_ID" in os.environ:
        raise RunplanError("only a person can answer an approval, and this shell belongs to a run's agent or command")
    if revoke and amount is not None:
        raise RunplanError("--revoke takes no --amount", "Leave one of them out.")
    Inbox(runs.find(runs_dir, approval_id.rpartition(".")[0] or None)).ask(approval_id, revoke, amount)
    _echo([f"approval {approval_id} {'revoked' if revoke else 'granted'}"])
    return 0


@main.command()
@_dir
@_port
@_explains_errors
def serve(runs_dir: Path, port: int) -> int:
    """Serve the /plans page and the API on loopback, for runs that are live and for those that have ended."""
    from canary.runplan.web.collector import collector_app

    listener = Listener(port)
    _echo([f"serving the runs in {runs_dir.absolute()} at {listener.url}/plans"])
    with contextlib.suppress(KeyboardInterrupt):
        listener.serve(collector_app(runs_dir))
    return 0


if __name__ == "__main__":
    main(prog_name="runplan")
