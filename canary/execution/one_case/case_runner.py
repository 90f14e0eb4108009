"""Sends a case to the helper process that can run it: the simulator's if it has `[sim]`, and else the real one."""

import atexit
import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from canary.errors import Hindered, InputError
from canary.execution.calibration import Calibration, Calibrations
from canary.execution.helpers.fork_server import Answer, ForkServer
from canary.execution.helpers.lessons import Lessons
from canary.execution.jobs import Grade, RealReply, RealRequest, Reply, Search, Shrink, SimulatorRequest
from canary.execution.one_case.controls import control_cases, for_comparison
from canary.execution.one_case.outcome import DEFAULT_OPTIONS, CaseOutcome, RunOptions
from canary.execution.one_case.places import Places
from canary.execution.one_case.project_copies import ProjectCopies
from canary.execution.one_case.results import skipped, unjudged
from canary.findings.search import Breach, Tally
from canary.history import History
from canary.runner.box.machine_limits import limit_behind
from canary.spec import Case, Profile, ScenarioFile
from canary.spec.case import Skip
from canary.variations import variations_of
from canary.variations.variation import Variations

# Is given a call to a helper, and makes it when there is room for it.
InItsTurn = Callable[[Callable[[], Answer]], Answer]

_NOT_RUNPLAN = "the simulator drives the core of runplan, and no other harness"


def why_not_simulated(profile: Profile) -> str | None:
    """Only the simulator's helper can tell what a patch changes, so for a patch this takes a second."""
    if not profile.is_runplan:
        return _NOT_RUNPLAN
    if not profile.patch:
        return None
    with CaseRunner(Path()) as runner:
        return runner.ask_simulator(Search(0, 0), profile).not_simulated


class CaseRunner(AbstractContextManager["CaseRunner"]):
    """Each helper process starts when it is first needed. Threads that share a runner share its helpers."""

    def __init__(
        self,
        out: Path,
        keep_waiting: Callable[[], bool] = lambda: True,
        in_its_turn: InItsTurn = lambda call: call(),
        calibrations: Calibrations | None = None,
    ) -> None:
        self.projects = ProjectCopies()
        # Is given an outcome that stands unless the clock turns out to change the harness, in the thread that ran it.
        self.on_likely: Callable[[CaseOutcome], None] = lambda _: None
        self._out = out.absolute()
        self._keep_waiting = keep_waiting
        self._in_its_turn = in_its_turn
        self._calibrations = calibrations or Calibrations()
        self._real_helper = ForkServer("canary.execution.helpers.real")
        self._simulator_helper = ForkServer("canary.execution.helpers.simulator")
        self._lessons: dict[tuple[str, str], Lessons] = {}
        self._places: dict[tuple[str, str, str], Places] = {}
        self._variations: dict[tuple[str, str, str, str], Variations] = {}
        atexit.register(self.close)

    def run(self, case: Case, options: RunOptions = DEFAULT_OPTIONS) -> CaseOutcome:
        """A case has no verdict either if it was its calibration or a control that was hindered."""
        try:
            return self._run(case, options)
        except Hindered as error:
            why = error.message
        except OSError as error:
            if (limit := limit_behind(error)) is None:
                raise
            why = limit
        return replace(unjudged(case, why), was_hindered=True)

    def _run(self, case: Case, options: RunOptions) -> CaseOutcome:
        if case.scenario.file.sim is not None:
            return self._simulate(case, options)
        is_second = options.pty_only_where_it_matters and case.io == "pty"
        if skip := case.why_not():
            return CaseOutcome(is_needless=True) if is_second else CaseOutcome(skipped(case, skip))
        try:
            self.projects.of(case.profile)
        except InputError as error:
            return CaseOutcome(bad_input=str(error))
        if is_second and not self._calibrations.terminal_matters(case, self.run_once):
            return CaseOutcome(is_needless=True)
        return self._placed(case, options, self._run_real(case, options))

    def variations(self, case: Case) -> Variations:
        """Those of the case's harness, on its kind of I/O and with its agent."""
        key = (case.profile.path, case.profile.file.name, case.agent, case.io)
        if key not in self._variations:
            self._variations.setdefault(key, self._find_variations(case))
        return self._variations[key]

    def _find_variations(self, case: Case) -> Variations:
        try:
            calibration = self._calibrations.of(case, self.run_once)
            survey = self._calibrations.with_survey(calibration, case, self.run_once).survey
        except Hindered as error:
            return Variations(not_varied=[f"anything, since {error.message}"])
        if survey is None or not survey.work_calls:
            return Variations(not_varied=["anything, since it did not run with healthy agents"])
        # The files of our own harnesses hold all their faults too.
        is_ours = case.profile.is_our_own or case.profile.patch
        return variations_of(survey, [] if is_ours else self._sources_of(case).own_code)

    def _placed(self, case: Case, options: RunOptions, outcome: CaseOutcome) -> CaseOutcome:
        """Our own harnesses share their files with their faults, so no place in those would be sure."""
        if not (outcome.result and outcome.clues and options.twin) or case.profile.is_our_own or case.profile.patch:
            return outcome
        return self._sources_of(case).added_to(outcome)

    def _sources_of(self, case: Case) -> Places:
        key = (case.profile.path, case.profile.file.name, case.agent)
        if key not in self._places:
            twin = self._calibrations.of(case, self.run_once).twin
            self._places.setdefault(key, Places(case.profile, twin, self.projects.of(case.profile)))
        return self._places[key]

    def search(self, job: Search, profile: Profile) -> Tally:
        reply = self.ask_simulator(job, profile)
        if reply.tally is None:
            raise InputError(reply.bad_input or reply.not_simulated)
        return reply.tally

    def shrink(self, case: Case, breach: Breach) -> ScenarioFile:
        reply = self.ask_simulator(Shrink(case, breach), case.profile)
        if reply.shrunk is None:
            raise InputError(reply.bad_input or reply.not_simulated)
        return reply.shrunk

    def _run_real(self, case: Case, options: RunOptions) -> CaseOutcome:
        if not options.twin:
            return self._run_calibrated(case, options, Calibration())
        likely = self._calibrations.likely(case, self.run_once)
        outcome = self._run_calibrated(case, options, likely)
        self.on_likely(outcome)
        sure = self._calibrations.of(case, self.run_once)
        return outcome if sure is likely else self._run_calibrated(case, options, sure)

    def _run_calibrated(self, case: Case, options: RunOptions, calibration: Calibration) -> CaseOutcome:
        if case.scenario.file.needs_survey:
            calibration = self._calibrations.with_survey(calibration, case, self.run_once)
        case = calibration.applied_to(case)
        # The twin has shown how the harness calls its agent, which saves running what could only skip.
        twin = calibration.twin
        personas = {call.persona for call in twin.task_calls} if twin else set()
        if twin and len(personas) == 1 and (skip := case.why_not(personas.pop(), twin.seen.detached)):
            return CaseOutcome(skipped(case, skip))
        # A control that could not be run is left out. The case itself will say why.
        runs = [self.run_once(control, RunOptions(judge=False), calibration).history for control in control_cases(case)]
        controls = tuple(for_comparison(history) for history in runs if history)
        return self.run_once(case, options, calibration, controls)

    def run_once(
        self, case: Case, options: RunOptions, calibration: Calibration, controls: tuple[History, ...] = ()
    ) -> CaseOutcome:
        """With real processes."""
        path, project = os.environ.get("PATH", os.defpath), self.projects.of(case.profile)
        request = RealRequest(case, str(self._out), os.getcwd(), path, options, calibration, list(controls), project)
        return self._ask_real_helper(request)

    def _ask_real_helper(self, request: RealRequest) -> CaseOutcome:
        profile = request.case.profile
        lessons = self._lessons.setdefault((profile.path, profile.file.name), Lessons())

        def call() -> Answer:
            """By what is known when its turn has come."""
            project = request.project and replace(request.project, own=lessons.own_copies)
            informed = replace(request, project=project, takes_turns=lessons.takes_turns)
            return self._real_helper.call(msgspec.json.encode(informed), self._keep_waiting)

        while True:
            reply = msgspec.json.decode(self._in_its_turn(call).reply, type=RealReply)
            lessons.learn(reply.seen)
            if not reply.seen.must_run_again:
                return msgspec.json.decode(reply.outcome, type=CaseOutcome)

    def _simulate(self, case: Case, options: RunOptions) -> CaseOutcome:
        if not case.profile.is_runplan:
            return CaseOutcome(skipped(case, Skip(_NOT_RUNPLAN)))
        if skip := case.why_not(case.agent):
            return CaseOutcome(skipped(case, skip))
        reply = self.ask_simulator(Grade(case, options), case.profile)
        if reply.not_simulated:
            return CaseOutcome(skipped(case, Skip(reply.not_simulated)))
        return reply.outcome or CaseOutcome(bad_input=reply.bad_input)

    def ask_simulator(self, job: Grade | Search | Shrink, profile: Profile) -> Reply:
        request = SimulatorRequest(job, profile, str(self._out), os.getcwd())
        call = partial(self._simulator_helper.call, msgspec.json.encode(request), self._keep_waiting)
        return msgspec.json.decode(self._in_its_turn(call).reply, type=Reply)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._real_helper.close()
        self._simulator_helper.close()
        self.projects.close()

    def __exit__(self, *_: object) -> None:
        self.close()
