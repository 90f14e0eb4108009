"""The plan and the settings that the reference profile would give `runplan`, with a scenario's `[sim]` applied."""

import functools
from typing import Any

import msgspec

from canary.agents.task_scripts import TaskScript
from canary.errors import InputError, nearest
from canary.runplan.core.inputs import settings
from canary.runplan.core.inputs.plan import Meta, Plan, Task
from canary.runplan.core.records import events as ev
from canary.spec import Case, Sim
from canary.spec.templates import render
from canary.spec.virtual import ANY_RECORD

_RECORDS = {ANY_RECORD, *ev.KINDS.values()}


def plan_of(case: Case, sim: Sim, scripts: list[TaskScript]) -> Plan:
    if any(server.kind == "probe" for server in case.scenario.file.mcp.values()):
        raise InputError("mcp: the simulator cannot run the probe. Remove [sim].")
    for stop in sim.stops:
        if stop.record not in _RECORDS:
            raise InputError(f"sim.stops: there is no record {stop.record!r}. {nearest(stop.record, _RECORDS)}")
    ids = [script.id for script in scripts]
    for task_id in sim.troubles:
        if task_id not in ids:
            raise InputError(f"sim.troubles: there is no task {task_id!r}. {nearest(task_id, ids)}")
    tasks = [
        Task(
            script.id,
            script.prompt,
            script.task.deps or [],
            script.task.wave,
            files_modify=script.task.paths,
            verify=script.verify,
            requires_decision="May it start?" if script.id in sim.decisions else None,
        )
        for script in scripts
    ]
    return Plan(
        Meta(preset="codex" if case.agent == "codex" else "claude", checks=case.scenario.file.checks), tasks, []
    )


def settings_of(case: Case, sim: Sim) -> settings.Settings:
    scenario = case.scenario.file
    changes: dict[str, Any] = {
        "timeout_s": scenario.seconds,
        "stall_s": scenario.idle_seconds,
        "mcp": {name: settings.Server([msgspec.json.encode(one).decode()]) for name, one in scenario.mcp.items()},
        "jobs": sim.jobs,
        "setup": sim.setup,
        "ladder": sim.ladder,
        "review": sim.review,
        "budget_usd": sim.budget_usd,
        "money": sim.money and settings.Money(**msgspec.structs.asdict(sim.money)),
        "bindings": {
            settings.DEFAULT_BINDING: settings.Binding(fallback="spare"),
            "spare": settings.Binding(model="spare"),
        }
        if sim.fallback
        else {},
    }
    given = {name: value for name, value in changes.items() if value is not None}
    return msgspec.structs.replace(_parsed(case.profile.file.files[settings.SETTINGS_FILE]), **given)


@functools.cache
def _parsed(template: str) -> settings.Settings:
    return settings.parse_settings(render(template, {"mcp_servers": []}).encode(), settings.SETTINGS_FILE)
