"""`canary exec`: any command, in the caller's own folder and environment, with the stubs on PATH."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import msgspec
import psutil

from canary.errors import CannotJudge, InputError
from canary.history import Call
from canary.runner.processes import isolation
from canary.runner.processes.orphan_search import MARK
from canary.runner.stubs import real_cli, redirect
from canary.runner.stubs.standalone import StandaloneStubs
from canary.spec import ScenarioFile
from canary.spec.regex_places import naming_slow_regexes
from canary.text.tokens import KEY_PREFIX

MADE_UP_KEY = KEY_PREFIX + "made-up"

_SIGNAL_EXIT_BASE = 128  # A shell reports death by a signal as this plus the signal's number.
_AGENTS_POLL_S = 0.05  # A real agent takes five times as long to get to its first request.
_KILL_ROUNDS = 5  # A process may fork before it is suspended.
_QUIET_S = 3.0  # For so long, what the command has left running may make no call.
_KEYS_IN_REPORT = {"program": "agent", "lines": "wrote", "cause_at": "cause_written", "has_secret": "secret_written"}
_AGENTS_KEYS = """ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN AWS_BEARER_TOKEN_BEDROCK OPENAI_API_KEY
    CODEX_API_KEY AZURE_OPENAI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY OPENCODE_API_KEY
    OPENROUTER_API_KEY"""


def run_with_stubs(stubs: StandaloneStubs, command: list[str], keep_keys: bool = False) -> int:
    """Returns the command's exit code, as a shell would give it. The stubs are closed afterwards."""
    with stubs:
        stubs.stop_thread()  # Only in the main thread can a regex that never ends be stopped.
        mark = str(stubs.bin)
        isolation.adopt_orphans(mark)
        covered = _cover_real_agents(command, stubs.bin)
        made_up = {name: MADE_UP_KEY for name in _AGENTS_KEYS.split() if stubs.env.get(name) and not keep_keys}
        try:
            process = subprocess.Popen(command, env=stubs.env | made_up | {MARK: mark})
        except OSError as error:
            raise InputError(f"{command[0]}: cannot start it: {error.strerror}. Check the command.") from None
        guard = _RealAgentGuard(stubs, covered, process.pid)
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C has reached the command too, and is its to answer.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda got, _: process.send_signal(got))
        try:
            with naming_slow_regexes(stubs.scenario):
                stubs.serve_while(lambda: guard.finds_none() and process.poll() is None)
                _serve_detached_parts(stubs, guard)
        finally:
            process.terminate()  # If the stubs have failed, it must not go on without them.
        code = process.wait()
    return _SIGNAL_EXIT_BASE - code if code < 0 else code


def _cover_real_agents(command: list[str], stubs: Path) -> list[str]:
    """Only where some are bundled: in a namespace, the user's command cannot use `sudo`."""
    bundled, covered = real_cli.bundled(tuple(command), (os.getcwd(),), _path()), []
    if bundled and isolation.works(isolation.enter_own_mounts):
        isolation.enter_own_mounts()
        covered = redirect.cover(bundled | real_cli.on_path(_path()), stubs)
    redirect.refuse_if_out_of_reach(shutil.which(command[0]) or "", [one for one in bundled if one not in covered])
    return covered


def _path() -> str:
    return os.environ.get("PATH", os.defpath)


class _RealAgentGuard:
    def __init__(self, stubs: StandaloneStubs, covered: list[str], command_pid: int) -> None:
        self._stubs = stubs
        self._command_pid = command_pid
        self._covered = covered
        self._due = 0.0

    def finds_none(self) -> bool:
        """Raises if the command has started a real agent."""
        if time.monotonic() >= self._due:
            if path := real_cli.running(_path(), self._covered):
                for _ in range(_KILL_ROUNDS):
                    _kill_at_once(self._stubs.other_processes())
                raise CannotJudge(f"the command started a real agent, and we stopped both. {real_cli.advice(path)}")
            self._reap_orphans()
            self._due = time.monotonic() + _AGENTS_POLL_S
        return True

    def _reap_orphans(self) -> None:
        """We adopt them to see them. One that has ended must be gone, as it would be without us."""
        for child in psutil.Process().children():
            if child.pid != self._command_pid:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(child.pid, os.WNOHANG)


def _kill_at_once(processes: list[psutil.Process]) -> None:
    """All are suspended first, so that none goes on to its next step as its child dies."""
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in processes:
            with contextlib.suppress(psutil.Error):
                act(process)


def _serve_detached_parts(stubs: StandaloneStubs, guard: _RealAgentGuard) -> None:
    """Until they end or go quiet. If they live on, so do the stubs on their PATH, lest they find real agents."""
    calls_at_exit = calls = len(stubs.calls)
    quiet_since = time.monotonic()

    def go_on() -> bool:
        nonlocal calls, quiet_since
        working = [call for call in stubs.calls if call.ended is None and not call.hung]
        if len(stubs.calls) > calls or working:
            calls, quiet_since = len(stubs.calls), time.monotonic()
        # A shell turns into its last command, so a stub may be all that is left of a part.
        is_left = stubs.has_new_process(calls_at_exit) or bool(stubs.other_processes() or isolation.untraced_orphans())
        return guard.finds_none() and is_left and time.monotonic() < quiet_since + _QUIET_S

    stubs.serve_while(go_on)
    stubs.keeps_commands = bool(stubs.other_processes() or isolation.untraced_orphans())


def keys_without_effect(file: ScenarioFile) -> list[str]:
    """Those that need a workspace of our own, or a run that is watched."""
    given = {"[[assert]]": file.assertions, "[[act]]": file.act, "remote": file.remote, "setup": file.setup}
    given["committed"] = file.committed
    given["a tool's `file`"] = any(tool.file for tool in file.tool)
    given["`then` of a role or a tool"] = any(entry.then for entry in file.side_entries)
    return [key for key, value in given.items() if value]


def calls_without_task(stubs: StandaloneStubs) -> int:
    return sum(call.purpose == "unplaced" for call in stubs.calls)


def masked_report(stubs: StandaloneStubs) -> object:
    """What `--calls` writes."""
    from canary.execution.bundles.masked_case import masked_table, sparing_what_we_planted
    from canary.runner.workspace.private_values import masker_in

    masker = sparing_what_we_planted(masker_in(Path.cwd())).sparing(MADE_UP_KEY)
    return {"version": 1, "causes": stubs.causes, "calls": masked_table(list(map(_row_of, stubs.calls)), masker)}


def _row_of(call: Call) -> dict[str, object]:
    """The report has every fact of a call at one level."""
    row: dict[str, object] = {"is_query": call.purpose == "query"}
    for name, value in msgspec.structs.asdict(call).items():
        row |= msgspec.structs.asdict(value) if name in ("asked", "played", "written", "effects") else {name: value}
    return {_KEYS_IN_REPORT.get(name, name): value for name, value in row.items()}
