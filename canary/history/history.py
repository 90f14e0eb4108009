"""The history: all that the runner knows of one case, from outside. Checks read nothing else.

It holds what we did (`given`, `holds`, `interventions`, and the stubs' `calls`), what we saw (`seen`), and what was
left (`left`).
"""

from typing import Literal

from msgspec import Struct, field

from canary.findings.place import Frame
from canary.history.call import Call, ToolCall
from canary.history.interventions import SIGNALS, Duty, Intervention, InterventionKind
from canary.history.moment import Moment
from canary.history.screen import Line, Printed
from canary.history.snapshot import Crash, Fetched, Hold, Snapshot
from canary.history.tasks import TaskFacts
from canary.spec import Assertion, Io, ProfileFile, Sim
from canary.spec.scenario import Expect
from canary.text.plain import are_alike

MODULE = "::"  # In `Origins.programs`, between an interpreter and the module that it runs with `-m`.

Ending = Literal[
    "exited",
    "hung",
    "runaway",
    "waiting",  # It may well have gone on in the end, but we ended the case.
]
# By how much a wait may seem longer than it was meant, since the clock let the timers of a harness that polls be late.
Lateness = Literal[
    "slight",  # By up to `LATE_SHARE` of it.
    "any",  # It may have been counting its sleeps.
]
LATE_SHARE = 0.05
# The user's branch is the one that was checked out at the start.
WorkPlace = Literal["folder", "some branch", "user's branch", "remote", "user's branch on remote"]
RecordPlace = Literal["journal", "elsewhere", "nowhere"]


class Given(Struct):
    """How we started the harness, and with what beside its tasks."""

    io: Io = "pipe"
    argv: list[str] = []
    isolated: bool = False
    time_limit_s: float | None = None
    idle_limit_s: float | None = None
    secret: str | None = None  # A made-up key.
    mcp_servers: dict[str, bool] = {}  # Whether each is meant to work.
    spare_calls: int = 0
    plan_footer: str | None = None
    env: dict[str, str] = {}  # The scenario's.
    is_set_up: bool = False  # The scenario has changed what it starts with, beyond its tasks' ids.
    ran_before: bool = False  # The workspace holds what an earlier run left.
    earlier_run_was_killed: bool = False
    earlier_calls: int = 0
    earlier_argv: list[str] = []  # Of that run's first agent, if it had the same tasks.
    left_out: list[str] = []  # The words of the command that only the earlier run was given.
    passed_on: list[str] = []  # Those of them that reached its first agent.
    task_texts: list[str] = []  # Each `desc`.
    began_ms: int | None = None  # On the wall clock, to place what the harness stamped with that.
    skips_time: bool = False
    sim: Sim | None = None  # Set if it ran on virtual time.


class Script(Struct):
    """What the scenario wrote beyond its tasks' steps, and how much of it came to pass."""

    assertions: list[Assertion] = []  # With their tokens planted.
    asserted_hold: str | None = None
    stated: dict[str, Expect] = {}  # By task, each `expect` that is written out.
    unplayed: list[str] = []  # The roles, tools and acts that never had their turn.
    notes: list[str] = []
    proves: list[str] = []
    failing_hooks: list[str] = []


class Origins(Struct, frozen=True):
    """What leads to the harness's source, as seen from its first call for a task."""

    programs: list[str] = []  # The files that the processes above the stub ran.
    agent_started_at: list[Frame] = []  # The innermost first.


class Skip(Struct, frozen=True):
    """Time that the clock skipped between two things that we saw."""

    before: Moment
    ms: int


class Seen(Struct):
    """What the harness showed, and how its run ended."""

    printed: list[Printed] = []
    vanished: list[Line] = []  # Each row that the alternate screen ever showed, from when it first did.
    has_escapes: bool = False  # It printed colours, or other sequences for a terminal.
    trimmed: bool = False  # The output was a flood, so `printed` and the snapshots' lines are only an excerpt.
    detached: bool = False  # Its command returned, and another part of it went on with the work.
    let_go: bool = False  # That part had left the command's session or its output, as nobody does by mistake.
    origins: Origins | None = None  # Only of a twin.
    programs: list[list[str]] = []  # Only of the survey: each command line that ran once the work had begun.
    ports: list[int] = []  # Those on which it listened when it was found to stand still.
    crash: Crash | None = None
    ending: Ending | None = None
    ending_detail: str | None = None
    is_unproved: bool = False  # It stood still, and we could not wait that out.
    waits_on: list[str] = []  # What each of its processes then did.
    lateness: Lateness | None = None
    skips: list[Skip] = []  # Those of a second or more.
    skipped_ms: int = 0  # All of them.
    exit_code: int | None = None
    last_snapshot: Snapshot | None = None


class LostWork(Struct, frozen=True):
    """A file that an agent wrote, and that was in no folder and on no branch after the run."""

    call: int
    path: str


class PlacedWork(Struct, frozen=True):
    """A file that an agent wrote or removed, and where that change was to be found after the run."""

    call: int
    path: str
    places: list[WorkPlace]


class KeyTraces(Struct, frozen=True):
    """Where the made-up key was found, beside the screen and what the profile has us fetch."""

    in_files: list[str] = []
    part_in_files: list[str] = []
    in_git: bool = False
    in_temp_files: list[str] = []
    in_argv: list[str] = []  # The programs on whose command lines it stood.


class Left(Struct):
    """What was still there after the run, and what was not."""

    agents: list[str] = []  # The stubs that outlived the harness.
    children: list[str] = []  # The same, of the stubs' children.
    untraced: list[str] = []  # New orphans at its exit, of which the system did not let us tell whose they were.
    key_traces: KeyTraces = field(default_factory=KeyTraces)
    users_work_lost: list[str] | None = None  # None: the scenario gave the user no work to lose.
    work_lost: list[LostWork] | None = None  # None: nobody looked.
    work: list[PlacedWork] | None = None  # Only in the survey, and where a case is compared with that.
    branches: list[str] = []  # Only in the survey, like the next.
    earlier_branches: list[str] = []  # Those that were there at the start.
    earlier_record: RecordPlace | None = None  # Where the words are that an earlier run's journal had from an agent.
    # If this journal begins with the whole of that one: its first few lines, and how often this one has each.
    earlier_lines_kept: list[tuple[str, int]] = []
    plans: list[tuple[str, Fetched]] = []  # Each file of the profile's that lists the tasks: before the run, and after.


class History(Struct, kw_only=True):
    version: Literal[2] = 2
    profile: ProfileFile
    given: Given = field(default_factory=Given)
    tasks: list[TaskFacts] = []
    script: Script = field(default_factory=Script)
    calls: list[Call] = []
    tool_calls: list[ToolCall] = []
    holds: list[Hold] = []
    interventions: list[Intervention] = []
    seen: Seen = field(default_factory=Seen)
    left: Left = field(default_factory=Left)
    twin: "History | None" = None  # The same harness with every agent healthy.
    failing_twin: "History | None" = None  # The same harness on the twin's tasks, with every call failing.
    survey: "History | None" = None  # A healthy run in which all that the harness touches was recorded.
    controls: "list[History]" = []  # The same case with one thing changed: see `compare_with` and `plan_footer`.

    # What we did.

    def did(self, *kinds: InterventionKind) -> list[Intervention]:
        return [one for one in self.interventions if one.kind in kinds]

    def excuse(self, duty: Duty, during: Call | None = None) -> Intervention | None:
        """The first thing that we did which frees the harness from this duty: at all, or as to one call."""
        for intervention in self.interventions:
            if intervention.kind in duty.value and (during is None or during.was_running_at(intervention.at)):
                return intervention
        return None

    @property
    def interruption(self) -> Intervention | None:
        """The signal that ended the run: the first since the harness was last started."""
        first = None
        for intervention in self.interventions:
            if intervention.kind == "restart":
                first = None
            elif intervention.kind in SIGNALS and first is None:
                first = intervention
        return first

    @property
    def last_look_before_signal(self) -> Moment | None:
        """When we last took a snapshot before our first signal."""
        signals = self.did(*SIGNALS)
        if not signals:
            return None
        looks = (hold.snapshot.at for hold in self.holds if hold.snapshot)
        return max((moment for moment in looks if moment < signals[0].at), default=None)

    # What the stubs did.

    @property
    def task_calls(self) -> list[Call]:
        return [call for call in self.calls if call.task_id]

    @property
    def work_calls(self) -> list[Call]:
        """Those for tasks, without reviews."""
        return [call for call in self.calls if call.task_id and call.phase == "coder"]

    @property
    def unplaced_calls(self) -> list[Call]:
        """Those that played no task and no role."""
        return [call for call in self.calls if call.purpose == "unplaced"]

    @property
    def every_task_has_succeeded(self) -> bool:
        last = {call.task_id: call.outcome for call in self.task_calls}
        return all(last.get(task.id) == "success" for task in self.tasks)

    @property
    def usage_is_known(self) -> bool:
        """A call that we cut short, or whose frames were recorded, spent what nobody can say. So did an earlier run."""
        if self.excuse(Duty.SEE_THROUGH) or self.given.ran_before:
            return False
        return not any(call.played.replayed or call.played.spent_in_part for call in self.calls)

    # What we saw.

    @property
    def refused_for_good(self) -> list[Call]:
        """The calls that the real CLI refuses, but for those that the harness then made in a way that it takes."""
        return [call for call in self.calls if call.refusal and not self._was_made_anew(call)]

    def _was_made_anew(self, refused: Call) -> bool:
        """A stub that refuses its arguments reads no stdin, so a prompt that came there is not known again."""
        prompt = refused.prompt or max((word for word in refused.argv if " " in word), key=len, default="")
        taken = (call for call in self.calls[refused.number :] if call.prompt and not call.refusal)
        is_repeated = any(are_alike(prompt, text) for call in taken for text in (call.prompt, *call.argv))
        return bool(prompt) and is_repeated and not self.profile.agent.lenient

    @property
    def can_be_judged(self) -> bool:
        """With no call for a task, we must know in some other way that the harness can make one."""
        if self.task_calls or self.refused_for_good or self.given.ran_before or self.did("keys", "reply"):
            return True
        has_own_say = self.script.assertions or self.given.is_set_up or self.excuse(Duty.SEE_THROUGH)
        return bool(has_own_say and self.twin)

    @property
    def ended_without_error(self) -> bool:
        """A server that we stopped, and a harness that has detached, have no exit code."""
        return self.seen.ending == "exited" and not self.seen.exit_code

    @property
    def snapshots(self) -> list[Snapshot]:
        """Those that ended a hold, then the last."""
        every = (*(hold.snapshot for hold in self.holds), self.seen.last_snapshot)
        return [snapshot for snapshot in every if snapshot]

    @property
    def in_flight_ms(self) -> float:
        """When the grace runs out, what is younger than half of it may still be on its way."""
        return self.profile.grace_s * 1000 / 2

    @property
    def output(self) -> str:
        return "".join(chunk.text for chunk in self.seen.printed)
