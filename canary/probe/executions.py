"""The tools that make executions, read their logs and compare them."""

import os
import shlex
import threading
from collections.abc import Callable
from typing import Annotated, Literal

from msgspec import Meta, to_builtins

from canary.model.errors import CannotJudge, InputError
from canary.probe import compare, logs
from canary.probe.commands import run_command
from canary.probe.contract import EXECUTION_VARIABLE, URL_VARIABLE
from canary.probe.replies import Next, ProbeError, Table, cut
from canary.probe.state import Probe
from canary.probe.store import Level, Origin, Store, stamp, this_process
from canary.probe.tool import Count, Id, Lister, Text, Title, Tool

COMPARED_LOGS_MAX = 20_000  # Of each execution.
_COMPARED_MAX = 10  # On each side.
_TAIL_LOGS = 10

Word = Annotated[str, Meta(pattern="^[^\0]*$", max_length=100_000)]
Place = Annotated[str, Meta(pattern="^[^\0]+$", max_length=1000)]
Runner = Callable[[Store, str], Table]  # Fills an execution with logs, and gives the fields that end it.


def shown(execution: Table) -> Table:
    return {name: value for name, value in execution.items() if name != "owner"}


def _environment(probe: Probe, execution: str) -> dict[str, str]:
    return {URL_VARIABLE: probe.start().url, EXECUTION_VARIABLE: execution}


def _create(probe: Probe, session_id: str | None, **fields: object) -> str:
    if session_id is not None:
        probe.store().get("sessions", session_id)
    return str(probe.store(writes=True).create("executions", sessionId=session_id, status="running", **fields)["id"])


class ExecutionCreate(Tool):
    """Make an execution for a program that you start, or that is running already. It posts its events with this id."""

    session_id: Id | None = None
    label: Title | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        execution = _create(probe, self.session_id, label=self.label, kind="manual")
        return {"executionId": execution, "env": _environment(probe, execution)}


class ExecutionRun(Tool):
    """Run one of four things, and keep what it says as logs. No process of it is left afterwards.

    `command`: a list of words, or a line for sh; with `cwd` and `env`. Its stdout and stderr are captured.
    `scenario`: a canary scenario's name or file, run offline on `engine` (a profile's file, or a bundled name).
    `seed`: the scenario that `canary sim`, or for another harness `canary explore`, makes of it.
    `bundle`: the folder that a red case kept. Nothing runs: its saved history is loaded.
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
    engine: Place | None = None
    io: Literal["pty", "pipe"] | None = None
    agent: Literal["claude", "codex"] | None = None
    repeat: Annotated[int, Meta(ge=1, le=20)] = 1
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 60

    def run(self, probe: Probe, cancelled: threading.Event) -> Table:
        try:
            kind, what, runner = self._prepare(probe, cancelled)
        except InputError as error:
            raise ProbeError(
                str(error), Next("Correct it, and run this again.", "execution_run", self._given())
            ) from None
        ended: list[Table] = []
        refused = probe.ingest.refused if probe.ingest else 0
        while len(ended) < self.repeat and not cancelled.is_set():
            execution = _create(
                probe, self.session_id, label=self.label, kind=kind, what=cut(what, 500), owner=this_process()
            )
            ended.append(self._run_one(probe.store(), execution, runner))
        last = next((one for one in reversed(ended) if one["status"] != "passed"), ended[-1] if ended else None)
        reply = {"executions": ended, **(self._advice(probe.store(), last, ended) if last else {})}
        if probe.ingest and probe.ingest.refused > refused:
            reply["warning"] = f"Events were refused meanwhile, and are missing. The last: {probe.ingest.last_refusal}"
        return reply

    def _given(self) -> Table:
        return {name: value for name, value in to_builtins(self).items() if value not in (None, {})}

    def _prepare(self, probe: Probe, cancelled: threading.Event) -> tuple[str, str, Runner]:
        case_keys = {"engine", "io", "agent"}
        takes = {"command": {"cwd", "env"}, "scenario": case_keys, "seed": case_keys, "bundle": set()}
        if len(kinds := [kind for kind in takes if getattr(self, kind) is not None]) != 1:
            example = Next("Name one.", "execution_run", {"scenario": "quarantine-live"})
            raise ProbeError("give exactly one of command, scenario, seed and bundle", example)
        if stray := sorted(({"cwd", "env", *case_keys} - takes[kinds[0]]) & self._given().keys()):
            without = {name: value for name, value in self._given().items() if name not in stray}
            raise ProbeError(f"{stray[0]} does not go with {kinds[0]}", Next("Leave it out.", "execution_run", without))
        return (kinds[0], *(self._case if self.command is None else self._command)(probe, cancelled))

    def _command(self, probe: Probe, cancelled: threading.Event) -> tuple[str, Runner]:
        argv = self.command if isinstance(self.command, list) else ["/bin/sh", "-c", self.command or ""]
        if not (cwd := probe.project / (self.cwd or ".")).is_dir():
            raise InputError(f"cwd: {cwd} is not a folder.")

        def runner(store: Store, execution: str) -> Table:
            env = {**os.environ, **self.env, **_environment(probe, execution)}
            return run_command(store, execution, argv, cwd, env, self.timeout_seconds, cancelled)

        return self.command if isinstance(self.command, str) else shlex.join(argv), runner

    def _case(self, probe: Probe, cancelled: threading.Event) -> tuple[str, Runner]:
        from canary.model.bundle import load_record
        from canary.probe import cases
        from canary.runner.relay import Outlet

        if self.bundle is not None:
            folder = probe.project / self.bundle
            return load_record(folder).result.repeat, lambda store, execution: cases.import_bundle(
                store, execution, folder
            )
        profile = cases.profile_in(probe.project, self.engine or "reference")
        if self.seed is None:
            case = cases.scenario_case(probe.project, self.scenario or "", profile, self.io or "pipe", self.agent)
        else:
            case = cases.seed_case(self.seed, profile, self.io, self.agent)

        def runner(store: Store, execution: str) -> Table:
            outlet = Outlet(probe.start().port, probe.start().socket_path, _environment(probe, execution))
            return cases.run_case(store, execution, case, outlet, self.timeout_seconds, cancelled)

        return f"{case.scenario.name} [{case.io}, {case.agent}] on {profile.file.name}", runner

    def _run_one(self, store: Store, execution: str, runner: Runner) -> Table:
        fields: Table = {"status": "error", "note": "the probe itself failed"}
        try:
            fields = runner(store, execution)
        except (CannotJudge, InputError, OSError) as error:
            fields["note"] = cut(f"{error} {getattr(error, 'output', '')}".strip())
        finally:
            ended = shown(store.update("executions", execution, endedAt=stamp(), **fields))
        if ended["status"] == "error":
            raise ProbeError(
                f"{execution} could not run: {ended['note']}",
                Next("Mend that, and run it again.", "execution_run", self._given()),
            )
        return ended

    def _advice(self, store: Store, last: Table, ended: list[Table]) -> Table:
        wanted = {"executionId": last["id"]} | (
            {"level": "error"} if last["kind"] != "command" and last["status"] == "failed" else {}
        )
        steps = [Next("Read its logs.", "execution_get_logs", wanted)]
        if {"passed"} < {one["status"] for one in ended}:
            steps.insert(
                0,
                Next(
                    "See what sets the failures apart.",
                    "execution_compare",
                    {"executionIds": [one["id"] for one in ended]},
                ),
            )
        if last["status"] == "timeout":
            longer = {**self._given(), "timeoutSeconds": min(3600, self.timeout_seconds * 4)}
            steps.append(Next("If it is only slow, give it longer.", "execution_run", longer))
        tail = (
            logs.read_page(store, last["id"], {}, {}, None, True, _TAIL_LOGS)["logs"]
            if last["kind"] == "command"
            else []
        )
        output = [f"{log['origin']}: {cut(log['message'], 300)}" for log in reversed(tail)]
        return {"executionId": last["id"], **({"lastLogs": output} if output else {}), "next_actions": steps}


class ExecutionEnd(Tool):
    """End an execution that execution_create made, with its outcome, which execution_compare needs."""

    execution_id: Id
    status: Literal["passed", "failed", "ended"] = "ended"
    note: Text | None = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        execution = probe.store().get("executions", self.execution_id)
        if execution["kind"] != "manual" and execution["status"] == "running":
            raise ProbeError(
                "execution_run is still running it, and will end it", Next("See how it stands.", "execution_list")
            )
        fields = {
            "status": self.status,
            "note": self.note or execution["note"],
            "endedAt": execution["endedAt"] or stamp(),
        }
        return {"execution": shown(probe.store(writes=True).update("executions", self.execution_id, **fields))}


class ExecutionList(Lister):
    """List executions, newest first."""

    session_id: Id | None = None
    status: (
        Literal["running", "passed", "failed", "timeout", "cancelled", "skipped", "error", "lost", "ended"] | None
    ) = None

    def run(self, probe: Probe, _: threading.Event) -> Table:
        rows = self.rows(probe, "executions", sessionId=self.session_id, status=self.status)
        return self.paged("executions", list(map(shown, rows)))


class ExecutionGetLogs(Tool):
    """A page of an execution's logs, in the order in which they were stored. Pass `nextCursor` back as `cursor`.

    `origin` is probe for instrumentation, stdout or stderr for a command, and the others for a canary case.
    `search` looks in message and data, and `source` in the source, for this text in any ASCII letter case.
    """

    execution_id: Id
    hypothesis_id: Id | None = None
    level: Level | None = None
    origin: Origin | None = None
    source: Title | None = None
    search: Title | None = None
    newest_first: bool = False
    cursor: Count | None = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 100

    def run(self, probe: Probe, _: threading.Event) -> Table:
        store = probe.store()
        execution = store.get("executions", self.execution_id)
        indexed = {"hypothesisId": self.hypothesis_id, "level": self.level, "origin": self.origin}
        searched = {"source": self.source, "message data": self.search}
        filters = ({name: value for name, value in given.items() if value} for given in (indexed, searched))
        found = logs.read_page(
            store, self.execution_id, next(filters), next(filters), self.cursor, self.newest_first, self.limit
        )
        return {"status": execution["status"], "logCount": execution["logCount"], **found}


class ExecutionCompare(Tool):
    """Line passing and failing executions up, ignoring times and ids, and name the first real difference.

    Give `executionIds`, or a `sessionId` for its latest runs of what it ran last. Those that passed are one side, and
    those that failed or timed out the other; two with no such split are compared as they are. `ignore` lists keys of
    data, origins, sources or parts of messages that do not matter.
    """

    execution_ids: Annotated[list[Id], Meta(max_length=2 * _COMPARED_MAX)] = []
    session_id: Id | None = None
    ignore: Annotated[list[Title], Meta(max_length=50)] = []

    def run(self, probe: Probe, _: threading.Event) -> Table:
        store = probe.store()
        sides = self._sides(store)
        earliest = f"SELECT * FROM logs WHERE execution = ? ORDER BY id LIMIT {COMPARED_LOGS_MAX}"
        query = f"SELECT * FROM ({earliest}) ORDER BY atMs, id"
        passing, failing = (
            [compare.lines_of(store.rows(query, one["id"]), self.ignore) for one in side] for side in sides
        )
        reply: Table = {
            name: [one["id"] for one in side] for name, side in zip(("passing", "failing"), sides, strict=True)
        }
        reply |= compare.compare(passing, failing)
        if any(one["logCount"] > COMPARED_LOGS_MAX for side in sides for one in side):
            reply["cut"] = f"Only the first {COMPARED_LOGS_MAX} logs of each execution were compared."
        if min(map(len, sides)) < 2:
            reply["warning"] = "With one execution on a side, a difference may be chance. Repeat it, and compare more."
        if not (first := reply["firstDifference"]):
            return {
                **reply,
                "next_actions": [Next("Log more where the hypotheses part ways.", "instrumentation_get_contract")],
            }
        log = first["failing"] or first["passing"]
        around = {"executionId": log["executionId"], "cursor": max(0, log["logId"] - 6), "limit": 20}
        return {**reply, "next_actions": [Next("Read what surrounds it.", "execution_get_logs", around)]}

    def _sides(self, store: Store) -> tuple[list[Table], list[Table]]:
        executions = [store.get("executions", wanted) for wanted in dict.fromkeys(self.execution_ids)]
        if self.session_id is not None and not executions:
            store.get("sessions", self.session_id)
            executions = store.rows(
                "SELECT * FROM executions WHERE sessionId = ? ORDER BY rowid DESC LIMIT 200", self.session_id
            )
            executions = [
                one
                for one in executions
                if (one["what"], one["label"]) == (executions[0]["what"], executions[0]["label"])
                or one["kind"] == "manual"
            ]
        passing = [one for one in executions if one["status"] == "passed"][:_COMPARED_MAX]
        failing = [one for one in executions if one["status"] in ("failed", "timeout")][:_COMPARED_MAX]
        if passing and failing:
            return passing, failing
        if len(executions) == len(self.execution_ids) == 2:
            return executions[:1], executions[1:]
        listed = {"sessionId": self.session_id} if self.session_id else {}
        raise ProbeError(
            f"a comparison needs both outcomes, and of these {len(passing)} passed and {len(failing)} failed",
            Next("Choose others, or make more with execution_run's `repeat`.", "execution_list", listed),
        )
