"""The pieces of work that can be sent to a worker, here or on another machine, and what comes back."""

from typing import Literal

from msgspec import Raw, Struct

from canary.execution.calibration import Calibration
from canary.execution.one_case.outcome import CaseOutcome, RunOptions
from canary.execution.varying import Vary
from canary.findings.search import Breach, Find, Sighting, Tally
from canary.history import History
from canary.history.project import ProjectCopy
from canary.runner.box.watch_report import WatchReport
from canary.spec import DEFAULT_AGENT, Case, Profile, ScenarioFile
from canary.variations.variation import Variations


class Source(Struct, frozen=True):
    """How seeds become cases. `virtual` ones are simulated, and the others run with real processes."""

    profile: Profile
    virtual: bool
    io: Literal["pty", "pipe", "both"] = "both"
    agent: str = DEFAULT_AGENT


class Grade(Struct, frozen=True, tag=True):
    case: Case
    options: RunOptions = RunOptions()


class Search(Struct, frozen=True, tag=True):
    start: int
    stop: int


class Reduce(Struct, frozen=True, tag=True):
    """Confirm a sighting and shrink it, for a file in `folder`. With `quick`, start no process for it."""

    sighting: Sighting
    folder: str
    quick: bool = False


Job = Grade | Search | Reduce | Vary


class Reply(Struct, frozen=True):
    outcome: CaseOutcome | None = None
    variations: tuple[Vary, Variations] | None = None
    tally: Tally | None = None
    find: Find | None = None
    shrunk: ScenarioFile | None = None
    bad_input: str | None = None  # From another process, which cannot raise it here.
    not_simulated: str | None = None  # Why the simulator can say nothing of this harness.


class Shrink(Struct, frozen=True, tag=True):
    case: Case
    breach: Breach


class RealRequest(Struct, frozen=True):
    """What the helper for real processes is sent."""

    case: Case
    out: str
    cwd: str
    path: str
    options: RunOptions
    calibration: Calibration
    controls: list[History] = []
    project: ProjectCopy | None = None
    takes_turns: bool = False  # With the other cases of its profile, if they share the machine's own /tmp.


class RealReply(Struct, frozen=True):
    seen: WatchReport
    outcome: Raw = Raw(b"null")  # A `CaseOutcome`, unless the case must run again.


class SimulatorRequest(Struct, frozen=True):
    """What the simulator's helper is sent."""

    job: Grade | Search | Shrink
    profile: Profile
    out: str
    cwd: str
