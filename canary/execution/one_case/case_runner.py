"""Sends a case to the helper process that can run it: the simulator's if it has `[sim]`, and else the real one."""

import atexit
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, Self

import msgspec
from msgspec.structs import replace

from canary.errors import Hindered, InputError
from canary.execution.helpers.fork_server import Answer, ForkServer
from canary.execution.helpers.lessons import Lessons
from canary.execution.jobs import Grade, RealReply, RealRequest, Reply, Search, Shrink, SimulatorRequest
from canary.execution.one_case.controls import NO_TWIN, TWIN_CALLS_MAX, Twin, Twins, control_cases
from canary.execution.one_case.outcome import DEFAULT_OPTIONS, CaseOutcome, RunOptions
from canary.execution.one_case.project_copies import ProjectCopies
from canary.execution.one_case.results import skipped, stopped_by_scenario, unjudged
from canary.findings.search import Breach
from canary.history.history import History
from canary.runner.box.machine_limits import limit_behind
from canary.spec.case import Case
from canary.spec.profile import Profile
from canary.spec.scenario import ScenarioFile

# Is given a case and the call that runs it, and makes that call when there is room for it.
Scheduler = Callable[[Case, Callable[[], Answer]], Answer]


def why_not_simulated(profile: Profile) -> str | None:
    if not profile.is_runplan:
        return "the simulator drives the core of runplan, and no other harness"
    if profile.patch and re.search(rb"canary\.runplan\.(host|web)", Path(profile.patch).read_bytes()):
        return "the simulator stands in for the harness's host, which is what this harness changes"
    return None


class CaseRunner:
    """Each helper process starts when it is first needed. Threads that share a runner share its helpers and twins."""

    def __init__(self, out: Path, keep_waiting: Callable[[], bool] = lambda: True) -> None:
        self.projects = ProjectCopies()
        self._out = out.absolute()
        self._keep_waiting = keep_waiting
        self._real_helper = ForkServer("canary.execution.helpers.real")
        self._simulator_helper = ForkServer("canary.execution.helpers.simulator")
        self._twins = Twins(partial(self._observe, options=RunOptions(calls_max=TWIN_CALLS_MAX)))
        self._lessons: dict[tuple[str, str], Lessons] = {}
        self.scheduler: Scheduler = lambda _, call: call()
        atexit.register(self.close)

    def run(self, case: Case, options: RunOptions = DEFAULT_OPTIONS) -> CaseOutcome:
        """A case has no verdict either if it was its twin or a control that was hindered."""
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
        if reason := case.why_not():
            return CaseOutcome(skipped(case, reason))
        try:
            self.projects.of(case.profile)
        except InputError as error:
            return CaseOutcome(bad_input=str(error))
        outcome = self._run_real(case, options)
        if outcome.unjudged and (case.scenario.file.env or case.scenario.file.uncommitted):
            # What the scenario itself set up may have stopped the harness. If it starts without that, we know.
            usual = case.playing(replace(case.scenario.file, env={}, uncommitted={}))
            if control := self._run_real(usual, RunOptions(bundle=False)).result:
                return CaseOutcome(stopped_by_scenario(case, outcome.unjudged, control))
        return outcome

    def search(self, job: Search, profile: Profile) -> Reply:
        return self._ask_simulator(job, profile)

    def shrink(self, case: Case, breach: Breach) -> ScenarioFile:
        reply = self._ask_simulator(Shrink(case, breach), case.profile)
        if reply.shrunk is None:
            raise InputError(reply.bad_input)
        return reply.shrunk

    def _run_real(self, case: Case, options: RunOptions) -> CaseOutcome:
        twin = self._twins.of(case) if options.twin else NO_TWIN
        # The twin has shown how the harness calls its agent, which saves running what could only skip.
        personas = {call.persona for call in twin.history.task_calls} if twin.history else set()
        if twin.history and len(personas) == 1 and (reason := case.why_not(personas.pop(), twin.history.seen.detached)):
            return CaseOutcome(skipped(case, reason))
        outcome = self._run_beside(twin, case, options)
        if outcome.result and (slower := self._twins.slower(twin, case, outcome.result)):
            return self._run_beside(slower, case, options)
        return outcome

    def _run_beside(self, twin: Twin, case: Case, options: RunOptions) -> CaseOutcome:
        case = twin.paced(case)
        controls = [history for control in control_cases(case) if (history := self._observe(control))]
        return self._ask_real_helper(replace(self._request(case, options), twin=twin.history, controls=controls))

    def _observe(self, case: Case, options: RunOptions = DEFAULT_OPTIONS) -> History | None:
        """None if it could not be run. The case itself will then say why."""
        return self._ask_real_helper(replace(self._request(case, options), only_observes=True)).history

    def _request(self, case: Case, options: RunOptions) -> RealRequest:
        path, project = os.environ.get("PATH", os.defpath), self.projects.of(case.profile)
        return RealRequest(case, str(self._out), os.getcwd(), path, options, project=project)

    def _ask_real_helper(self, request: RealRequest) -> CaseOutcome:
        profile = request.case.profile
        lessons = self._lessons.setdefault((profile.path, profile.file.name), Lessons())

        def call() -> Answer:
            """By what is known when its turn has come."""
            project = request.project and replace(request.project, own=lessons.own_copies)
            informed = replace(request, project=project, takes_turns=lessons.takes_turns)
            return self._real_helper.call(msgspec.json.encode(informed), self._keep_waiting)

        while True:
            reply = msgspec.json.decode(self.scheduler(request.case, call).reply, type=RealReply)
            lessons.learn(reply.seen)
            if not reply.seen.must_run_again:
                return msgspec.json.decode(reply.outcome, type=CaseOutcome)

    def _simulate(self, case: Case, options: RunOptions) -> CaseOutcome:
        if reason := why_not_simulated(case.profile) or case.why_not(case.agent):
            return CaseOutcome(skipped(case, reason))
        reply = self._ask_simulator(Grade(case, options), case.profile)
        return reply.outcome or CaseOutcome(bad_input=reply.bad_input)

    def _ask_simulator(self, job: Grade | Search | Shrink, profile: Profile) -> Reply:
        request = SimulatorRequest(job, profile, str(self._out), os.getcwd())
        call = partial(self._simulator_helper.call, msgspec.json.encode(request), self._keep_waiting)
        answer = self.scheduler(job.case, call) if isinstance(job, Grade) else call()
        return msgspec.json.decode(answer.reply, type=Reply)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._real_helper.close()
        self._simulator_helper.close()
        self.projects.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> Literal[False]:
        self.close()
        return False
