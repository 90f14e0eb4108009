"""The stubs without the runner: for a test, or a command, that starts the harness itself."""

import contextlib
import os
import selectors
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

import psutil

from canary.agents.call_router import CallRouter
from canary.agents.task_scripts import scripts_for
from canary.history import Call, Moment
from canary.runner.processes.detached import parts_of_harness
from canary.runner.processes.process_facts import command_line
from canary.runner.stubs import redirect
from canary.runner.stubs.script import StubScript
from canary.runner.stubs.server import StubServer
from canary.runner.stubs.work import UsersFolder
from canary.runner.workspace.scratch import GuardedScratch
from canary.spec import ProfileFile, Scenario

_POLL_S = 0.01


class StandaloneStubs(AbstractContextManager["StandaloneStubs"]):
    """A command for each persona in `bin`. They follow a scenario until it is closed.

    `env` is the caller's environment with them first on PATH. `calls` grows as they are called. `prompts` gives
    each task's prompt and `causes` its planted token, by id.
    """

    def __init__(self, scenario: Scenario, profile: ProfileFile, seed: int = 0, hold_s: float | None = None) -> None:
        """With `hold_s`, a hold ends by itself after that long."""
        scripts = scripts_for(scenario, seed)
        self.scenario = scenario
        self._scratch = GuardedScratch()
        self._socket = self._scratch.path / "sock"
        self.bin = self._scratch.path / "bin"
        folders = [self.bin, os.environ.get("PATH", os.defpath)]
        if tools := {tool.name for tool in scenario.file.tool}:
            folders.insert(1, self._scratch.path / "tools")
            redirect.write_shims(self._scratch.path / "tools", self._socket, tools)
        env = redirect.with_preloads({**os.environ, "PATH": os.pathsep.join(map(str, folders))}, self.bin)
        ours = os.pathsep.join(map(str, folders[:-1]))
        self.env = redirect.with_path_kept(env, ours, self._scratch.path / "shells")
        self.prompts = {script.id: script.prompt for script in scripts}
        self.causes = {script.id: script.tokens["cause"] for script in scripts}
        self.keeps_commands = False  # After the close, each then exits 1.
        self._hold_s = hold_s
        self._seq, self._began = 0, time.monotonic()
        self._changed = threading.Condition()
        self._thread_serves = True
        self._error: Exception | None = None
        self._selector = selectors.DefaultSelector()
        router = CallRouter(scripts, profile, lambda text, *_: text, self._now, seed, scenario=scenario.file)
        self.calls: list[Call] = router.calls
        self._server = StubServer(self._socket, router, self._now, self._selector)
        folder = UsersFolder(runs_commands=not scenario.is_bundled)
        self._server.vet, self.notes = folder.vet, folder.notes
        redirect.write_stubs(self.bin, self._socket)
        self._thread = threading.Thread(target=self._serve_in_thread, daemon=True)
        self._thread.start()

    def wait_for_hold(self, task_id: str, timeout_s: float = 30) -> Call:
        """Wait until that task's stub is on hold. All that it said before has been written by then."""
        with self._changed:
            script = self._changed.wait_for(lambda: self._held(task_id), timeout_s)
        if script is None:
            raise TimeoutError(f"no stub of task {task_id!r} went on hold in {timeout_s:g} s") from self._error
        return script.stub.call

    def release(self, task_id: str) -> None:
        self.wait_for_hold(task_id)
        with self._changed:
            if script := self._held(task_id):
                script.resume()

    def has_new_process(self, old_calls: int) -> bool:
        """Whether a stub runs whose call came after the first so many."""
        return any(call.number > old_calls for one in self._server.connections for call in one.calls)

    def other_processes(self) -> list[psutil.Process]:
        """Those of the caller's descendants that are none of ours."""
        return [one for one in parts_of_harness(self._server, self.calls) if one.pid != self._scratch.guard_pid]

    def stop_thread(self) -> None:
        """For a caller that will call `serve_while` itself."""
        self._thread_serves = False
        self._thread.join()

    def serve_while(self, goes_on: Callable[[], bool]) -> None:
        while goes_on():
            ready = self._selector.select(_POLL_S)
            with self._changed:
                for key, _ in ready:
                    key.data()
                for script in self._server.scripts:
                    script.tend(now := time.monotonic())
                    if script.held and self._hold_s is not None and now >= script.since + self._hold_s:
                        script.resume()
                self._changed.notify_all()

    def close(self) -> None:
        """Ends every stub and its children. Raises if a stub could not do its part."""
        self.stop_thread()
        self._server.close()
        self._selector.close()
        if self.keeps_commands:
            self._scratch.leave()
        else:
            self._scratch.remove()
        for pid in (pid for call in self.calls for pid in call.effects.children):
            with contextlib.suppress(psutil.Error):
                if str(self._socket) in command_line(child := psutil.Process(pid)):
                    child.kill()
        if error := self._error:
            self._error = None
            raise error

    def __exit__(self, *_: object) -> None:
        self.close()

    def _now(self) -> Moment:
        self._seq += 1
        return Moment(self._seq, round((time.monotonic() - self._began) * 1000))

    def _held(self, task_id: str) -> StubScript | None:
        held = (script for script in self._server.scripts if script.held and script.stub.call.task_id == task_id)
        return next(held, None)

    def _serve_in_thread(self) -> None:
        try:
            self.serve_while(lambda: self._thread_serves)
        except Exception as error:
            self._error = error
            self._server.close()  # Or the stubs would wait for us until the caller closes them.
