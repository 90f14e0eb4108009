"""`canary exec`: any command, in the caller's own folder and environment, with the stubs on PATH."""

import signal
import subprocess
from pathlib import Path

import msgspec

from canary.model.errors import InputError
from canary.report import files
from canary.runner.troupe import Stubs


def execute(stubs: Stubs, command: list[str], calls_path: Path | None) -> int:
    with stubs:
        try:
            process = subprocess.Popen(command, env=stubs.env)
        except OSError as error:
            raise InputError(f"{command[0]}: cannot start it: {error.strerror}. Check the command.") from None
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C has reached the command too, and is its to answer.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda got, _: process.send_signal(got))
        code = process.wait()
    if calls_path:
        report = {"version": 1, "causes": stubs.causes, "calls": stubs.calls}
        files.write(calls_path, msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    return 128 - code if code < 0 else code
