"""The MCP tool that runs a command or a case of the canary's as an execution."""

import functools
import os
import shlex
import threading
from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import Meta, to_builtins

from canary.agents.personas import AgentName
from canary.errors import CannotJudge, InputError, with_output
from canary.probe import logs
from canary.probe.commands import run_command
from canary.probe.executions import begin, environment_of, shown
from canary.probe.replies import Next, ProbeError, Table, cut
from canary.probe.state import Probe
from canary.probe.store import Store, stamp, this_process
from canary.probe.tool import Count, Id, Place, ProbeTool, Title

_TAIL_LOGS = 10

Word = Annotated[str, Meta(pattern="^[^\0]*$", max_length=100_000)]
Runner = Callable[[Store, str], Table]  # Fills an execution with logs, and gives the fields that end it.


class ExecutionRun(ProbeTool):
    """Run one of four things, and keep what it says as logs. No process of it is left afterwards.

    `command`: a list of words, or a line for sh; with `cwd` and `env`. Its stdout and stderr are captured.
    `scenario`: a canary scenario's name or file, run offline on `engine` (a profile's file, or a bundled name).
    `seed`: the scenario that `canary sim`, or for another harness `canary explore`, makes of it.
    `bundle`: the folder that a red case kept. Its saved history is loaded. With `rerun`, its case runs again
    instead, on the project's checkout or on `engine`.
    A case's harness gets none of your environment but PATH: give it what it needs in `env`.
    `repeat` makes that many executions, for a bug that comes and goes. `timeoutSeconds` is for each.
    """

    session_id: Id | None = None
    label: Title | None = None
    command: Annotated[list[Word], Meta(min_length=1)] | Word | None = None
    cwd: Place | None = None
    env: dict[Annotated[str, Meta(pattern="^[^=\0]+$")], Word] = {}
    scenario: Place | None = None
    seed: Count | None = None
    bundle: Place | None = None
    rerun: bool = False
    engine: Place | None = None
    io: Literal["pty", "pipe"] | None = None
    agent: AgentName | None = None
    repeat: Annotated[int, Meta(ge=1, le=20)] = 1
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 60

    def run(self, probe: Probe, cancelled: threading.Event) -> Table:
        try:
            kind, what, runner = self._prepare(probe, cancelled)
        except InputError as error:
            raise ProbeError(str(error), self._again("Correct it, and run this again.")) from None
        ended: list[Table] = []
        refused = probe.ingest.refused if probe.ingest else 0
        while len(ended) < self.repeat and not cancelled.is_set():
            execution = begin(
                probe, self.session_id, label=self.label, kind=kind, what=cut(what, 500), owner=this_process()
            )
            ended.append(self._run_one(probe.store(), execution, runner))
        last = next((one for one in reversed(ended) if one["status"] != "passed"), ended[-1] if ended else None)
        reply = {"executions": ended, **(self._advice(probe.store(), last, ended) if last else {})}
        if probe.ingest and probe.ingest.refused > refused:
            reply["warning"] = f"Events were refused meanwhile, and are missing. The last: {probe.ingest.last_refusal}"
        return reply

    def _given(self) -> Table:
        given = {name: value for name, value in to_builtins(self).items() if value not in (None, {})}
        if not self.rerun:
            del given["rerun"]
        return given

    def _again(self, description: str) -> Next:
        return Next(description, "execution_run", self._given())

    def _prepare(self, probe: Probe, cancelled: threading.Event) -> tuple[str, str, Runner]:
        case_keys = {"engine", "io", "agent", "env"}
        bundle_keys = {"rerun", "engine", "env"} if self.rerun else set()
        takes = {"command": {"cwd", "env"}, "scenario": case_keys, "seed": case_keys, "bundle": bundle_keys}
        if len(kinds := [kind for kind in takes if getattr(self, kind) is not None]) != 1:
            example = Next("Name one.", "execution_run", {"scenario": "quarantine-live"})
            raise ProbeError("give exactly one of command, scenario, seed and bundle", example)
        if stray := sorted(({"cwd", "rerun", *case_keys} - takes[kinds[0]]) & self._given().keys()):
            without = {name: value for name, value in self._given().items() if name not in stray}
            unless = ", unless rerun is true" if kinds == ["bundle"] and stray[0] in ("engine", "env") else ""
            leave_out = Next("Leave it out.", "execution_run", without)
            raise ProbeError(f"{stray[0]} does not go with {kinds[0]}{unless}", leave_out)
        what, runner = self._case(probe, cancelled) if self.command is None else self._command(probe, cancelled)
        return kinds[0], what, runner

    def _command(self, probe: Probe, cancelled: threading.Event) -> tuple[str, Runner]:
        argv = self.command if isinstance(self.command, list) else ["/bin/sh", "-c", self.command or ""]
        if not (cwd := probe.project / (self.cwd or ".")).is_dir():
            raise InputError(f"cwd: {cwd} is not a folder.")

        def runner(store: Store, execution: str) -> Table:
            env = {**os.environ, **self.env, **environment_of(probe, execution)}
            return run_command(store, execution, argv, cwd, env, self.timeout_seconds, cancelled)

        return self.command if isinstance(self.command, str) else shlex.join(argv), runner

    def _case(self, probe: Probe, cancelled: threading.Event) -> tuple[str, Runner]:
        from canary.history.bundle import load_record
        from canary.probe import cases
        from canary.runner.relay import Outlet

        profile_name = self.engine or "reference"
        if self.bundle is not None:
            folder = probe.project / self.bundle
            if not self.rerun:
                return load_record(folder).result.repeat, functools.partial(cases.import_bundle, folder=folder)
            case = cases.bundle_case(probe.project, folder, self.engine)
        elif self.seed is not None:
            case = cases.seed_case(self.seed, cases.profile_in(probe.project, profile_name), self.io, self.agent)
        else:
            profile = cases.profile_in(probe.project, profile_name)
            case = cases.scenario_case(probe.project, self.scenario or "", profile, self.io or "pipe", self.agent)
        case = cases.with_env(case, self.env)

        def runner(store: Store, execution: str) -> Table:
            outlet = Outlet(probe.start().port, probe.start().socket_path, environment_of(probe, execution))
            return cases.run_case(store, execution, case, outlet, self.timeout_seconds, cancelled)

        return cases.describe(case, probe.project), runner

    def _run_one(self, store: Store, execution: str, runner: Runner) -> Table:
        fields: Table = {"status": "error", "note": "the probe itself failed"}
        try:
            fields = runner(store, execution)
        except (CannotJudge, InputError, OSError) as error:
            fields["note"] = cut(with_output(error))
        finally:
            ended = shown(store.update("executions", execution, endedAt=stamp(), **fields))
        if ended["status"] == "error":
            raise ProbeError(f"{execution} could not run: {ended['note']}", self._again("Mend that, and run it again."))
        return ended

    def _advice(self, store: Store, last: Table, ended: list[Table]) -> Table:
        is_command, steps = last["kind"] == "command", []
        if {"passed"} < {one["status"] for one in ended}:
            everyone = {"executionIds": [one["id"] for one in ended]}
            steps.append(Next("See what sets the failures apart.", "execution_compare", everyone))
        findings_only = {"level": "error"} if last["status"] == "failed" and not is_command else {}
        steps.append(Next("Read its logs.", "execution_get_logs", {"executionId": last["id"], **findings_only}))
        if last["status"] == "timeout":
            longer = {**self._given(), "timeoutSeconds": min(3600, self.timeout_seconds * 4)}
            steps.append(Next("If it is only slow, give it longer.", "execution_run", longer))
        tail = logs.read_page(store, last["id"], {}, {}, None, True, _TAIL_LOGS)["logs"] if is_command else []
        output = [f"{log['origin']}: {cut(log['message'], 300)}" for log in reversed(tail)]
        return {"executionId": last["id"], **({"lastLogs": output} if output else {}), "next_actions": steps}
