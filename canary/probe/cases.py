"""An execution that is a case of the canary's: its history, journal and findings become its logs."""

import json
import threading
import time
from pathlib import Path

import msgspec

from canary.checks import assess
from canary.errors import InputError
from canary.execution.bundles.harness_version import harness_of
from canary.execution.bundles.replay import case_in
from canary.execution.cases import cases_of, load
from canary.execution.finds import case_for
from canary.execution.jobs import Source
from canary.execution.one_case.case_runner import CaseRunner, why_not_simulated
from canary.execution.one_case.outcome import RunOptions
from canary.findings.result import CheckResult, Result, Verdict
from canary.history import History
from canary.history.bundle import load_history, load_record
from canary.probe.ingest import MESSAGE_CHARS_MAX, data_of
from canary.probe.replies import Table, cut
from canary.probe.store import Log, Store
from canary.report.repro import what_is_tested
from canary.report.text import one_line
from canary.report.timeline import entries_of
from canary.runner.relay import Outlet
from canary.spec import DEFAULT_AGENT, Case, Profile
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios


def profile_in(project: Path, harness: str) -> Profile:
    return load_profile(_within(project, harness))


def _within(project: Path, name: str) -> str:
    """A path is the project's, wherever the client started us. Anything else may be a bundled name."""
    return str(project / name) if (project / name).is_file() else name


def scenario_case(project: Path, scenario: str, profile: Profile, io: str, agent: str | None) -> Case:
    if len(paths := find_scenarios([_within(project, scenario)])) > 1:
        raise InputError(f"{scenario}: this is {len(paths)} scenarios. Name one, such as {paths[0].stem}.")
    return cases_of(load(paths[0]), profile, io, agent or "auto", 0)[0]


def seed_case(seed: int, profile: Profile, io: str | None, agent: str | None) -> Case:
    """The case that `canary sim` would run, or else `canary explore`."""
    source = Source(profile, why_not_simulated(profile) is None, agent=agent or DEFAULT_AGENT)
    return case_for(seed, msgspec.structs.replace(source, io=io) if io else source)


def bundle_case(project: Path, folder: Path, harness: str | None) -> Case:
    """The case that `canary repro` would run in the project's folder."""
    case = case_in(folder, load_record(folder), project)
    return msgspec.structs.replace(case, profile=profile_in(project, harness)) if harness else case


def with_env(case: Case, env: dict[str, str]) -> Case:
    """As if the profile had these variables: the healthy twin gets them too, and the stubs stay first on PATH."""
    if env and case.scenario.file.sim:
        raise InputError("env: this case runs on virtual time, and starts no process. Leave env out.")
    if overruled := sorted(env.keys() & case.scenario.file.env.keys()):
        raise InputError(f"env: the scenario sets {overruled[0]} itself. Leave it out, or change the scenario.")
    templates = {name: _as_template(value) for name, value in env.items()}
    file = msgspec.structs.replace(case.profile.file, env={**case.profile.file.env, **templates})
    return msgspec.structs.replace(case, profile=msgspec.structs.replace(case.profile, file=file))


def _as_template(value: str) -> str:
    return "{{ " + json.dumps(value, ensure_ascii=False) + " }}" if "{" in value else value


def describe(case: Case, project: Path) -> str:
    tested = [line.strip() for line in what_is_tested(case.profile, harness_of(case.profile), project.resolve())]
    return ". ".join([f"{case.scenario.name} [{case.io}, {case.agent}] on {case.profile.file.name}", *tested])


def run_case(
    store: Store, execution: str, case: Case, outlet: Outlet, seconds: float, cancelled: threading.Event
) -> Table:
    """The fields that end the execution, and its findings."""
    deadline = time.monotonic() + seconds
    runner = CaseRunner(
        store.folder / "bundles" / execution, lambda: time.monotonic() < deadline and not cancelled.is_set()
    )
    try:
        with runner:
            outcome = runner.run(case, RunOptions(history=True, outlet=outlet))
    except KeyboardInterrupt:  # How the case runner says that we stopped waiting.
        if cancelled.is_set():
            return {"status": "cancelled"}
        return {"status": "timeout", "note": f"it was stopped after {seconds:g} s"}
    return _keep(store, execution, outcome.judged(), outcome.history)


def import_bundle(store: Store, execution: str, folder: Path) -> Table:
    result = msgspec.structs.replace(load_record(folder).result, bundle=str(folder))
    return _keep(store, execution, result, load_history(folder))


def _keep(store: Store, execution: str, result: Result, history: History | None) -> Table:
    logs, ended_ms = [], 0
    if history:
        logs = _timeline_logs(execution, history)
        ended_ms = logs[-1].at_ms if logs else history.given.began_ms or 0
    judged = [checked for checked in result.checks if checked.verdict is not Verdict.SKIP]
    store.add_logs([*logs, *(_finding_log(execution, ended_ms, checked) for checked in judged)])
    status = _status(result)
    notes = [one_line(checked, violation) for checked, violation in result.to_tell]
    if result.skip_reason:
        notes.append(result.skip_reason)
    if result.bundle:
        notes.append(f"its bundle is {result.bundle}")
    elif result.verdict.red:
        notes += result.notes  # They say why there is none.
    return {"status": status, "exitCode": history and history.seen.exit_code, "note": cut("; ".join(notes)) or None}


def _timeline_logs(execution: str, history: History) -> list[Log]:
    """Time never goes back, and an entry without a time takes that of the one before, so that the order is kept."""
    began_ms = at_ms = history.given.began_ms or 0
    logs = []
    for entry in entries_of(history, assess(history).highlights):
        at_ms = at_ms if entry.at_ms is None else max(at_ms, began_ms + entry.at_ms)
        message, data = cut(entry.text, MESSAGE_CHARS_MAX), _data(entry.record)
        logs.append(Log(execution, at_ms, entry.lane, "warn" if entry.mark else "info", message, data, entry.about))
    return logs


def _finding_log(execution: str, at_ms: int, checked: CheckResult) -> Log:
    red, message = checked.verdict.red, f"{checked.verdict}: {checked.message}"
    details = {
        "evidence": checked.evidence,
        "advice": checked.next_actions,
        "codes": checked.codes,
        "severity": checked.severity,
    }
    data = data_of(msgspec.json.encode(details)) if red else None
    return Log(execution, at_ms, "check", "error" if red else "debug", message, data, checked.check)


def _status(result: Result) -> str:
    if result.verdict.red:
        return "failed"
    return "passed" if result.verdict is Verdict.PASS else "skipped"


def _data(record: str | None) -> str | None:
    """A journal may hold what strict JSON does not, such as NaN."""
    try:
        msgspec.json.decode(record or "null")
    except (ValueError, RecursionError):
        return data_of(msgspec.json.encode(record))
    return data_of((record or "null").encode())
