"""The helper process for cases with real processes. Each fork of it runs one case, judges it and keeps its bundle."""

import importlib
import os
import time
from pathlib import Path

import msgspec

from canary.agents.task_scripts import warm_up
from canary.checks import assess, evidence_is_in
from canary.execution import bundle_writer, fork_server, regex_guard
from canary.execution.comparisons import for_comparison
from canary.execution.idle_keys import notes_on_idle_keys
from canary.execution.jobs import RealRequest
from canary.execution.outcome import CaseOutcome
from canary.execution.results import outcome_of, result_of, skipped, strictly
from canary.model.box import Box
from canary.model.case import DEFAULT_AGENT, FIRST_AGENTS, Case
from canary.model.errors import CannotJudge, InputError
from canary.model.excerpt import TRIMMED_NOTE
from canary.model.finding import Unjudged
from canary.model.history import History
from canary.model.profile_loader import precompile
from canary.runner.new_files import texts_of_new_files
from canary.runner.observer import Observer, build
from canary.runner.sandbox import bundled_agents, sandbox
from canary.runner.workspace import Workspace

_NO_TWIN = "The harness did not run with three healthy agents, so its words were read by the profile's patterns alone."


def _prepare(line: bytes) -> None:
    """To compile a profile's templates and patterns takes a third of the runner's time in a case."""
    job = msgspec.json.decode(line, type=RealRequest)
    profile = job.case.profile.file
    bundled_agents(job.case, job.path, job.project)
    precompile(profile)
    if profile.api or profile.server or (profile.transcript and profile.transcript.url):
        importlib.import_module("canary.runner.urls")


def _handle(line: bytes, scratch: Path, box: Box) -> bytes:
    job = msgspec.json.decode(line, type=RealRequest)
    os.chdir(job.cwd)
    try:
        with regex_guard.watching(regex_guard.in_case(job.case)):
            outcome = _run(job, scratch, box)
    except InputError as error:
        outcome = CaseOutcome(bad_input=str(error))
    except CannotJudge as error:
        name, repeat = job.case.scenario.name, job.case.repeat
        why = Unjudged(scenario=name, io=job.case.io, message=error.message, output=error.output, repeat=repeat)
        outcome = CaseOutcome(unjudged=why)
    return msgspec.json.encode(outcome)


def _run(job: RealRequest, scratch: Path, box: Box) -> CaseOutcome:
    case, began = job.case, time.monotonic()
    workspace = Workspace(case, scratch, job.path, job.project)
    outlet = job.options.outlet
    with sandbox(workspace, box, [Path(outlet.socket_path).parent] if outlet else []) as box:
        build(workspace, box.network, evidence_is_in)
        observer = Observer(workspace, box.network, evidence_is_in, outlet, job.options.calls_max, job.twin)
        observer.history.controls = job.controls
        history = observer.run()
    if job.only_observes:
        return CaseOutcome(history=for_comparison(history))
    agent = next((call.agent for call in history.task_calls), case.agent)  # A profile may name its agent itself.
    findings, highlights = assess(history)
    if reason := case.why_not(next((call.persona for call in history.task_calls), agent), history.detached):
        result = msgspec.structs.replace(skipped(case, reason), isolated=box.network)
    else:
        notes = _notes(case, history) + workspace.notes + ([_NO_TWIN] if job.options.twin and job.twin is None else [])
        result = result_of(case, strictly(case, findings), time.monotonic() - began, box.network, notes)
    result = msgspec.structs.replace(result, agent=agent, enforced=box)
    if result.verdict.red and job.options.bundle:
        result = bundle_writer.keep(Path(job.out), case, history, result, scratch, job.project)
    outcome = outcome_of(result, history, highlights, job.options)
    if job.options.details:
        new_files = texts_of_new_files(workspace, history)
        outcome = msgspec.structs.replace(outcome, new_files=new_files, prompts=observer.router.whole_prompts)
    return msgspec.structs.replace(outcome, waived_refusal=observer.router.waived_refusal)


def _notes(case: Case, history: History) -> list[str]:
    """What is worth knowing and is no finding."""
    notes = {note for call in history.calls for note in call.notes}
    notes |= {*notes_on_idle_keys(case, history), *history.script.notes}
    called = {call.agent for call in history.task_calls}
    if history.ending == "waiting":
        notes.add(
            "Where the harness announced a long wait, the case ended there. Raise max_gap_s to sit such waits out."
        )
    if seconds := history.profile.agent.min_seconds:
        notes.add(
            f"Each call took at least {seconds:g} s, as agent.min_seconds says or as this harness was found to need."
        )
    # One of the others is called by the harness's own choice, which is no surprise to its author.
    if called and case.agent not in called and (case.agent != DEFAULT_AGENT or called <= set(FIRST_AGENTS)):
        notes.add(f"The engine called {min(called)}, so {case.agent} was not tested. A profile can choose by `agent`.")
    if history.detached and not history.profile.server:
        notes.add("The command returned while its calls went on, so it was judged as a harness that detaches.")
    if history.trimmed:
        notes.add(TRIMMED_NOTE)
    return sorted(notes)


if __name__ == "__main__":
    warm_up()
    fork_server.serve(_handle, _prepare)
