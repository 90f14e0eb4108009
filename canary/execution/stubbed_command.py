"""`canary exec`: any command, in the caller's own folder and environment, with the stubs on PATH."""

import signal
import subprocess

from canary.agents.call_router import NAMES_NO_TASK
from canary.execution import regex_guard
from canary.model.errors import InputError
from canary.model.scenario import ScenarioFile
from canary.runner.standalone_stubs import StandaloneStubs

_SIGNAL_EXIT_BASE = 128  # A shell reports death by a signal as this plus the signal's number.


def run_with_stubs(stubs: StandaloneStubs, command: list[str]) -> int:
    """Returns the command's exit code, as a shell would give it. The stubs are closed afterwards."""
    with stubs:
        stubs.stop_thread()  # Only in the main thread can a regex that never ends be stopped.
        try:
            process = subprocess.Popen(command, env=stubs.env)
        except OSError as error:
            raise InputError(f"{command[0]}: cannot start it: {error.strerror}. Check the command.") from None
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C has reached the command too, and is its to answer.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda got, _: process.send_signal(got))
        try:
            with regex_guard.watching(regex_guard.in_scenario(stubs.scenario)):
                stubs.serve_while(lambda: process.poll() is None)
        finally:
            process.terminate()  # If the stubs have failed, it must not go on without them.
        code = process.wait()
    return _SIGNAL_EXIT_BASE - code if code < 0 else code


def keys_without_effect(file: ScenarioFile) -> list[str]:
    """Those that need a workspace of our own, or a run that is watched."""
    given = {"[[assert]]": file.assertions, "[[act]]": file.act, "remote": file.remote, "setup": file.setup}
    return [key for key, value in given.items() if value]


def calls_without_task(stubs: StandaloneStubs) -> int:
    return sum(call.problem == NAMES_NO_TASK for call in stubs.calls)
