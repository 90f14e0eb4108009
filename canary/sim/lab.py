"""Does any job: on virtual time where its scenario has `[sim]`, and otherwise with real processes."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from canary.model.case import Case
from canary.model.errors import InputError
from canary.model.profile import Profile
from canary.model.scenario import ScenarioFile
from canary.model.search import Breach
from canary.runner.forker import Forker
from canary.sim.jobs import Grade, Reply, Search
from canary.suite import USUAL, Outcome, Suite, Wants, skipped


class Shrink(msgspec.Struct, frozen=True, tag=True):
    case: Case
    breach: Breach


class Errand(msgspec.Struct, frozen=True):
    """What the helper is sent."""

    job: Grade | Search | Shrink
    profile: Profile
    out: str
    cwd: str


def why_not_simulated(profile: Profile) -> str | None:
    if not profile.is_runplan:
        return "the simulator drives the core of runplan, and no other engine"
    if profile.patch and re.search(rb"canary\.engine\.(host|web)", Path(profile.patch).read_bytes()):
        return "the simulator stands in for the engine's host, which is what this engine changes"
    return None


class Lab(Suite):
    def __init__(self, out: Path, keep_waiting: Callable[[], bool] = lambda: True) -> None:
        super().__init__(out, keep_waiting)
        self._simulator = Forker("canary.sim.helper")

    def run(self, case: Case, wants: Wants = USUAL) -> Outcome:
        if case.scenario.file.sim is None:
            return super().run(case, wants)
        if reason := why_not_simulated(case.profile) or case.why_not(case.agent):
            return Outcome(skipped(case, reason))
        reply = self._send(Grade(case, wants), case.profile)
        return reply.outcome or Outcome(bad_input=reply.bad_input)

    def search(self, job: Search, profile: Profile) -> Reply:
        return self._send(job, profile)

    def shrink(self, case: Case, breach: Breach) -> ScenarioFile:
        reply = self._send(Shrink(case, breach), case.profile)
        if reply.shrunk is None:
            raise InputError(reply.bad_input)
        return reply.shrunk

    def _send(self, job: Grade | Search | Shrink, profile: Profile) -> Reply:
        errand = msgspec.json.encode(Errand(job, profile, str(self._out), os.getcwd()))
        return msgspec.json.decode(self._simulator.call(errand, self._keep_waiting), type=Reply)

    def close(self) -> None:
        super().close()
        self._simulator.close()
