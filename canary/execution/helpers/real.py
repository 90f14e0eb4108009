"""The helper process for cases with real processes. Each fork of it runs one case, judges it and masks it."""

import functools
import importlib
import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from canary.agents.task_scripts import warm_up
from canary.checks import assess, evidence_is_in
from canary.errors import CannotJudge, Hindered, InputError
from canary.execution.bundles import writer
from canary.execution.bundles.masked_case import masked_case, masked_result, sparing_what_we_planted
from canary.execution.helpers import fork_server
from canary.execution.jobs import RealReply, RealRequest
from canary.execution.one_case.idle_keys import notes_on_idle_keys
from canary.execution.one_case.outcome import CaseOutcome
from canary.execution.one_case.results import outcome_of, result_of, skipped, strictly, unjudged, why_in_vain
from canary.findings.box import Box
from canary.findings.result import Times
from canary.history import History
from canary.history.excerpt import TRIMMED_NOTE
from canary.reading.no_call import why_no_call
from canary.runner.box import refusals
from canary.runner.box.means import best_means
from canary.runner.box.sandbox import Sandbox, bundled_agents
from canary.runner.box.watch import Watch
from canary.runner.clock import keeper
from canary.runner.clock.case_clock import real_seconds
from canary.runner.clock.trial import can_keep_time
from canary.runner.observer import Observer
from canary.runner.preparation import prepare
from canary.runner.processes import isolation
from canary.runner.questions import Questions
from canary.runner.stubs import real_cli
from canary.runner.watchdog import Cut
from canary.runner.workspace.new_files import texts_of_new_files
from canary.runner.workspace.private_values import masker_for
from canary.runner.workspace.workspace import Workspace
from canary.spec import DEFAULT_AGENT, Case
from canary.spec.case import FIRST_AGENTS
from canary.spec.profile_loader import precompile
from canary.spec.regex_places import naming_slow_regexes
from canary.text.masking import Masker

_BUNDLES = "bundles"  # In the case's folder, which is all that it can write. The supervisor fetches it from there.
_QUESTIONS = Questions(evidence_is_in, why_no_call)
_MASKERS: dict[bytes, Masker] = {}
_NO_TWIN = "The harness did not run with three healthy agents, so its words were read by the profile's patterns alone."


class RealJob(fork_server.Job):
    def __init__(self, line: bytes) -> None:
        """To compile a profile's templates and patterns takes a third of the runner's time in a case."""
        request = msgspec.json.decode(line, type=RealRequest)
        self.box = isolation.best_box()
        self._why_real_clock = _why_real_clock(request, self.box)
        if self._why_real_clock:
            request = replace(request, case=request.case.on_real_clock())
        else:
            self.fork = keeper.go_on_under_a_keeper
        self._request = request
        self._means = best_means(self.box)
        self._masker = _masker_for(request)
        profile = request.case.profile.file
        bundled_agents(request.case, request.path, request.project)
        real_cli.on_path(request.path)
        precompile(profile)
        if profile.api or profile.server or (profile.transcript and profile.transcript.url):
            importlib.import_module("canary.runner.urls")

    def begin(self, scratch: Path) -> None:
        super().begin(scratch)
        self._watch = Watch(scratch, self._request.case, self._request.project, self._request.takes_turns)

    def wait(self, fds: list[int]) -> list[int]:
        return self._watch.wait(fds)

    def end(self, reply: bytes, stops: list[int]) -> bytes:
        seen = self._watch.finish(stops)
        if seen.hindrance:
            return fork_server.hindered(self._masker.blank(seen.hindrance))
        if seen.must_run_again:
            return fork_server.REPLIED + msgspec.json.encode(RealReply(seen))
        if not reply.startswith(fork_server.REPLIED):
            return reply
        outcome = reply[1:]
        if seen.has_lost_a_call and refusals.INTERRUPTED.search(outcome):
            seen.doubt = refusals.OF_INTERRUPTION
        if seen.doubt and _went_wrong(msgspec.json.decode(outcome, type=CaseOutcome)):
            return fork_server.hindered(self._masker.blank(seen.doubt))
        if (self.scratch / _BUNDLES).exists():
            outcome = msgspec.json.encode(self._with_its_bundle_fetched(msgspec.json.decode(outcome, type=CaseOutcome)))
        return fork_server.REPLIED + msgspec.json.encode(RealReply(seen, msgspec.Raw(outcome)))

    def _with_its_bundle_fetched(self, outcome: CaseOutcome) -> CaseOutcome:
        return replace(outcome, result=outcome.result and writer.move(outcome.result, Path(self._request.out)))

    def run(self) -> bytes:
        request = self._request
        os.chdir(request.cwd)
        if self._why_real_clock and request.options.judge and (skip := request.case.why_not()):
            return msgspec.json.encode(CaseOutcome(skipped(request.case, skip)))
        try:
            with naming_slow_regexes(request.case.profile, request.case.scenario):
                outcome = self._run_in_the_box()
        except InputError as error:
            outcome = CaseOutcome(bad_input=str(error))
        except Hindered as error:
            raise Hindered(self._masker.blank(error.message)) from None
        except CannotJudge as error:
            message, output = sparing_what_we_planted(self._masker).blank_each([error.message, error.output])
            outcome = unjudged(request.case, message, output)
        return msgspec.json.encode(outcome)

    def _run_in_the_box(self) -> CaseOutcome:
        request, began = self._request, real_seconds()
        workspace, outlet = Workspace(request.case, self.scratch, request.path, request.project), request.options.outlet
        sandbox = Sandbox(workspace, self.box, self._means, [Path(outlet.socket_path).parent] if outlet else [])
        sandbox.prepare()
        is_offline, twin = self.box.network, request.calibration.twin
        with sandbox.blamed_where_it_may_have_refused():
            prepare(workspace, is_offline, _QUESTIONS, functools.partial(sandbox.close, self._watch.cases_end))
            options = request.options
            cut = Cut(options.calls_max, options.idle_s_max)
            observer = Observer(workspace, is_offline, _QUESTIONS, outlet, cut, twin, options.origins, options.survey)
            observer.history.controls = request.controls
            observer.history.failing_twin = request.calibration.failing_twin
            if survey := request.calibration.survey:  # Its programs are no part of a bundle.
                observer.history.survey = replace(survey, seen=replace(survey.seen, programs=[]))
            history = observer.run()
        sandbox.look_for_a_refusal(history.output, history.calls)
        if not request.options.judge:
            return CaseOutcome(history=history)
        outcome = self._judged(history, workspace, sandbox.box, began)
        if request.options.details:
            new_files = texts_of_new_files(workspace)
            outcome = replace(outcome, history=history, new_files=new_files, prompts=observer.router.whole_prompts)
        return replace(outcome, met_a_refusal=observer.router.met_a_refusal)

    def _judged(self, history: History, workspace: Workspace, box: Box, began: float) -> CaseOutcome:
        """All of the outcome is masked."""
        case, options = self._request.case, self._request.options
        agent = next((call.agent for call in history.task_calls), case.agent)  # A profile may name its agent itself.
        check_results, highlights, clues = assess(history)
        persona = next((call.persona for call in history.task_calls), agent)
        if skip := case.why_not(persona, history.seen.detached) or why_in_vain(case, history, check_results):
            result = replace(skipped(case, skip), isolated=box.network)
        else:
            notes = _notes(case, history) + ([_NO_TWIN] if options.twin and history.twin is None else [])
            notes += [f"The cases ran on the real clock, since {self._why_real_clock}."] if self._why_real_clock else []
            result = result_of(case, strictly(case, check_results), real_seconds() - began, box.network, notes)
        assert history.seen.last_snapshot
        times = Times(history.seen.last_snapshot.at.at_ms / 1000, history.seen.skipped_ms / 1000)
        result = replace(result, agent=agent, enforced=box, clock=times if history.given.skips_time else None)
        if not (result.verdict.red or options.history or options.timeline):  # Then nothing of the history is kept.
            return CaseOutcome(masked_result(result, sparing_what_we_planted(self._masker, history.given.secret)))
        project = self._request.project  # Of that, only what the run changed is kept.
        files = writer.workspace_texts(self.scratch / "work", workspace.began_ms if project else 0)
        masked = masked_case(case, history, files, check_results, self._masker)
        result = masked_result(replace(result, notes=[*result.notes, *masked.notes]), masked.masker)
        if result.verdict.red and options.bundle:
            result = writer.keep(self.scratch / _BUNDLES, masked, result, project, Path(self._request.out))
        if options.timeline and masked.history is not history:
            highlights = assess(masked.history).highlights
        outcome = outcome_of(result, masked.history, highlights, options)
        return replace(outcome, clues=list(clues.items()), secrets=sorted(masked.masker.values - self._masker.values))


def _why_real_clock(request: RealRequest, box: Box) -> str | None:
    if request.calibration.clock_changes:
        return f"a clock that skips waits changes what the harness does: {request.calibration.clock_changes}"
    if request.case.profile.file.clock == "real":
        return 'the profile says `clock = "real"`'
    if request.options.outlet:
        return "the harness posts to a server outside its case"
    if not can_keep_time(box):
        return "this system does not let us skip a harness's waits, which takes Linux and ptrace"
    return None


def _went_wrong(outcome: CaseOutcome) -> bool:
    return bool(outcome.unjudged or (outcome.result and outcome.result.verdict.red))


def _masker_for(request: RealRequest) -> Masker:
    """The files are read once for a run."""
    profile = request.case.profile
    key = msgspec.json.encode([profile.path, profile.file.env, profile.file.from_home, profile.file.project])
    if key not in _MASKERS:
        _MASKERS[key] = masker_for(profile, request.project)
    return _MASKERS[key]


def _notes(case: Case, history: History) -> list[str]:
    """What is worth knowing and is no finding."""
    notes = {note for call in history.calls for note in call.notes}
    notes |= {*notes_on_idle_keys(case, history), *history.script.notes}
    called = {call.agent for call in history.task_calls}
    if history.seen.ending == "waiting" and not history.given.skips_time:
        notes.add("Where the harness paused for long after a failure, the case ended. Raise max_gap_s to sit that out.")
    if seconds := history.profile.agent.min_seconds:
        notes.add(
            f"Each call took at least {seconds:g} s, as agent.min_seconds says or as this harness was found to need."
        )
    # One of the others is called by the harness's own choice, which is no surprise to its author.
    if called and case.agent not in called and (case.agent != DEFAULT_AGENT or called <= set(FIRST_AGENTS)):
        notes.add(f"The harness called {min(called)}, so {case.agent} was not tested. A profile can choose by `agent`.")
    if history.seen.trimmed:
        notes.add(TRIMMED_NOTE)
    return sorted(notes)


if __name__ == "__main__":
    warm_up()
    fork_server.serve(RealJob)
