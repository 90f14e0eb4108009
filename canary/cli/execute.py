"""`canary exec`: any command, in the caller's own folder and environment, with the stubs on PATH."""

import signal
import subprocess
from pathlib import Path

import click

from canary.agents.call_router import NAMES_NO_TASK
from canary.model.errors import InputError
from canary.report import files
from canary.runner.standalone_stubs import StandaloneStubs


def execute(stubs: StandaloneStubs, command: list[str], calls_path: Path | None) -> int:
    with stubs:
        try:
            process = subprocess.Popen(command, env=stubs.env)
        except OSError as error:
            raise InputError(f"{command[0]}: cannot start it: {error.strerror}. Check the command.") from None
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C has reached the command too, and is its to answer.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda got, _: process.send_signal(got))
        code = process.wait()
    if strays := sum(call.problem == NAMES_NO_TASK for call in stubs.calls):
        advice = "Give the scenario's tasks a `match` for your prompts."
        click.echo(f"canary: {strays} of {len(stubs.calls)} calls played no task, and only said OK. {advice}", err=True)
    if calls_path:
        report = {"version": 1, "causes": stubs.causes, "calls": stubs.calls}
        files.write(calls_path, files.json_of(report))
    return 128 - code if code < 0 else code
