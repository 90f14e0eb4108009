"""`canary exec`: any command, in the caller's own folder and environment, with the stubs on PATH."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from canary.agents.call_router import NAMES_NO_TASK
from canary.execution import regex_guard
from canary.model.errors import CannotJudge, InputError
from canary.model.scenario import ScenarioFile
from canary.runner import isolation, real_cli, redirect
from canary.runner.standalone_stubs import StandaloneStubs

MADE_UP_KEY = "sk-canary-made-up"

_SIGNAL_EXIT_BASE = 128  # A shell reports death by a signal as this plus the signal's number.
_AGENTS_POLL_S = 0.05  # A real agent takes five times as long to get to its first request.
_AGENTS_KEYS = """ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN AWS_BEARER_TOKEN_BEDROCK OPENAI_API_KEY
    CODEX_API_KEY AZURE_OPENAI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY OPENCODE_API_KEY
    OPENROUTER_API_KEY"""


def run_with_stubs(stubs: StandaloneStubs, command: list[str], keep_keys: bool = False) -> int:
    """Returns the command's exit code, as a shell would give it. The stubs are closed afterwards."""
    with stubs:
        stubs.stop_thread()  # Only in the main thread can a regex that never ends be stopped.
        covered = _cover_bundled_agents(command, stubs.bin)
        made_up = {name: MADE_UP_KEY for name in _AGENTS_KEYS.split() if stubs.env.get(name) and not keep_keys}
        try:
            process = subprocess.Popen(command, env=stubs.env | made_up)
        except OSError as error:
            raise InputError(f"{command[0]}: cannot start it: {error.strerror}. Check the command.") from None
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C has reached the command too, and is its to answer.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda got, _: process.send_signal(got))
        try:
            with regex_guard.watching(regex_guard.in_scenario(stubs.scenario)):
                stubs.serve_while(_runs_no_real_agent(process, covered))
        finally:
            process.terminate()  # If the stubs have failed, it must not go on without them.
        code = process.wait()
    return _SIGNAL_EXIT_BASE - code if code < 0 else code


def _cover_bundled_agents(command: list[str], stubs: Path) -> list[str]:
    """Only where there are some: in a namespace, the user's command cannot use `sudo`."""
    bundled = real_cli.bundled(tuple(command), (os.getcwd(),), os.environ.get("PATH", os.defpath))
    covered = []
    if bundled and isolation.works(isolation.enter_own_mounts):
        isolation.enter_own_mounts()
        covered = redirect.cover(bundled, stubs)
    redirect.refuse_if_out_of_reach(shutil.which(command[0]) or "", [one for one in bundled if one not in covered])
    return covered


def _runs_no_real_agent(process: subprocess.Popen[bytes], covered: list[str]) -> Callable[[], bool]:
    """Gives whether the command still runs, and raises if it has started a real agent."""
    due = 0.0

    def goes_on() -> bool:
        nonlocal due
        if time.monotonic() >= due:
            if path := real_cli.running(covered):
                isolation.kill_family(process.pid)
                raise CannotJudge(f"the command started a real agent, and we stopped both. {real_cli.advice(path)}")
            due = time.monotonic() + _AGENTS_POLL_S
        return process.poll() is None

    return goes_on


def keys_without_effect(file: ScenarioFile) -> list[str]:
    """Those that need a workspace of our own, or a run that is watched."""
    given = {"[[assert]]": file.assertions, "[[act]]": file.act, "remote": file.remote, "setup": file.setup}
    return [key for key, value in given.items() if value]


def calls_without_task(stubs: StandaloneStubs) -> int:
    return sum(call.problem == NAMES_NO_TASK for call in stubs.calls)
