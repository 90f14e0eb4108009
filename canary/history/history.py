"""The history: all that the runner saw of one case, from outside. Checks read nothing else.

`Moment.seq` orders everything that happened. Times are for people, and for telling what is too fresh to demand.
"""

import bisect
import functools
import itertools
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field

from canary.spec.assertion import Assertion
from canary.spec.case import Io
from canary.spec.profile import ProfileFile
from canary.spec.scenario import Act, Expect, Failure
from canary.spec.virtual import Sim
from canary.text.plain import plain

CallOutcome = Literal[
    "success",  # It sent a success result, and did not take it back.
    "failure",
    "mixed",  # A success result, then a bad exit or none: either verdict is honest.
    "stopped",  # The harness ended it before it had a result.
]
Ending = Literal[
    "exited",
    "hung",
    "runaway",
    "waiting",  # It said that it would wait a long time, and did, so we ended the case.
]


class Moment(Struct, frozen=True, order=True):
    seq: int
    at_ms: int


class TaskFacts(Struct, frozen=True):
    """A task as the harness was told it. `deps` and `verify` are empty where the profile does not pass them on."""

    id: str
    cause: str
    expect: Expect = "done"
    failure_class: str | None = None
    deps: list[str] = []
    verify: list[str] = []  # Only commands that the scenario wrote, not the default.
    cause_in_verify: bool = False
    untold: bool = False  # The scenario gave it verify commands or dependencies that the harness was not given.
    scripted_seats: list[str] = []
    sentinel: bool = False
    wave: int | None = None
    may_block: bool = False  # A budget or a person may rightly stop it, whatever its agents do.


class Said(Struct, frozen=True):
    """Text that a stub has really written to one of its streams."""

    at: Moment
    text: str


class Spent(Struct, frozen=True):
    """Usage as it really was, with nothing counted twice. `input_tokens` excludes the cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float = 0.0
    reported: bool = False

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.cost_usd + other.cost_usd,
            self.reported or other.reported,
        )


class Listing(Struct, frozen=True):
    """What a stub got from an MCP server: each tool's name and description, or None if the server failed."""

    at: Moment
    server: str
    tools: list[tuple[str, str]] | None


class Call(Struct):
    """One prompt given to a stub. A side call, or one that it could not place, has no task."""

    number: int
    agent: str
    argv: list[str]
    started: Moment
    task_id: str | None = None
    seat: str | None = None
    phase: Literal["coder", "review"] = "coder"  # What its seat is for, whatever the harness calls it.
    attempt: int = 1
    prompt: str = ""
    problem: str | None = None  # Why it played no task.
    said: list[Said] = []
    stream_ends: dict[str, str] = {}  # The last of what it wrote, by stream.
    cause_written: Moment | None = None
    raw: list[str] = []  # The ends of its `stdout` and `stderr` steps.
    secret_written: bool = False
    echoed_marker: bool = False  # It spoke the completion marker without meaning it.
    prompt_cut: bool = False
    replayed: bool = False  # Its frames were recorded, so its usage is not known.
    spent: Spent = Spent()
    children: list[int] = []
    listings: list[Listing] = []
    unattached: list[str] = []  # Servers that its steps use, and that the harness did not give it.
    notes: list[str] = []
    hung: Moment | None = None
    spins: bool = False  # It hangs, but not in silence.
    outcome: CallOutcome | None = None
    ended: Moment | None = None
    answered: Moment | None = None  # When its first result had gone out.
    failure: Failure | None = None  # The real CLI's failure that it played.
    declined: bool = False  # It ended normally, and said that it could not do the work.
    said_marker: bool = False  # It ended with the completion marker, and meant it.
    warned_of_limit: bool = False
    wrote: list[str] = []  # The first distinct lines of both its streams, to tell them from the harness's own.
    files: dict[str, str] = {}  # The text of each file that it wrote as its work.
    role: str | None = None
    env: dict[str, str] = {}  # Only where the scenario asserts something of it.
    limit_resets_ms: int | None = None  # When the usage limit that it met is over.
    protocol: str | None = None  # Of a long-lived agent, of which the call is one turn.
    spent_in_part: bool = False  # It reported usage step by step, and came to no result.
    was_redirected: bool = False  # The harness meant to start a real agent, by its path.
    is_query: bool = False  # It was no prompt, such as a call for the version.

    @property
    def persona(self) -> str:
        """Its name in a scenario's `agents`."""
        return self.protocol or self.agent

    @property
    def failed(self) -> bool:
        """By itself, or by hanging until it was stopped."""
        return self.outcome == "failure" or (self.outcome == "stopped" and self.hung is not None)

    def was_running_at(self, moment: Moment) -> bool:
        return self.started < moment and not (self.ended and self.ended < moment)


class ToolCall(Struct, frozen=True):
    """A call of another program for which we stood in."""

    name: str
    argv: list[str]
    started: Moment
    exit: int | None  # None: the real program ran.
    env: dict[str, str] = {}


class Script(Struct):
    """What the scenario wrote beyond its tasks' steps, and how much of it came to pass."""

    assertions: list[Assertion] = []  # With their tokens planted.
    asserted_hold: str | None = None
    stated: dict[str, Expect] = {}  # By task, each `expect` that is written out.
    unplayed: list[str] = []  # The roles, tools and acts that never had their turn.
    steered: Moment | None = None  # When it first typed a key, or had a role or a tool answer in its own way.
    typed_keys: bool = False
    stdout_closed: Moment | None = None
    notes: list[str] = []


class Printed(Struct, frozen=True):
    """Bytes from the harness's terminal, decoded."""

    at: Moment
    text: str


class Line(Struct, frozen=True):
    """A line as the screen shows it, with wraps joined. `at` is its last change."""

    at: Moment
    text: str
    finished: bool = True


class Fetched(Struct, frozen=True):
    """A file or a URL. `text` is None if it could not be had; `cut` if it is only a part."""

    where: str
    text: str | None
    problem: str | None = None
    cut: bool = False


class Probed(Struct, frozen=True):
    """A file's text, or a command's output and exit code."""

    fetched: Fetched
    exit: int | None = None


class Flat:
    """Lines as one plain text, in which a token that a wrap has split is whole again."""

    def __init__(self, lines: list[Line]) -> None:
        texts = [plain(line.text) for line in lines]
        self._lines = lines
        self.text = "".join(texts)
        self._starts = list(itertools.accumulate(map(len, texts), initial=0))
        repaints = [row for row in range(1, len(lines)) if lines[row].at < lines[row - 1].at]
        self._runs = list(itertools.pairwise([0, *repaints, len(lines)]))  # Within each, the lines are in time order.

    def find(self, token: str, after: Moment) -> Line | None:
        """The first line changed after `after` that shows the token, or its start. Older lines are left out."""
        size, text = len(token), self.text
        carried: list[int] = []  # The offsets of the last characters before this run, where the token may start.
        for first, end in self._runs:
            first = bisect.bisect_right(self._lines, after, first, end, key=lambda line: line.at)
            start, stop = self._starts[first], self._starts[end]
            if start == stop:
                continue
            seam = "".join(text[offset] for offset in carried) + text[start : min(stop, start + size)]
            if 0 <= (index := seam.find(token)) < len(carried):
                return self._line_at(carried[index])
            if (offset := text.find(token, start, stop)) >= 0:
                return self._line_at(offset)
            carried = [*carried, *range(max(start, stop - size), stop)][-size:]
        return None

    def rows_with(self, token: str) -> Iterator[int]:
        """The index of each line in which the token starts."""
        offset = self.text.find(token)
        while offset >= 0:
            yield self._row_at(offset)
            offset = self.text.find(token, offset + 1)

    def _line_at(self, offset: int) -> Line:
        return self._lines[self._row_at(offset)]

    def _row_at(self, offset: int) -> int:
        return bisect.bisect_right(self._starts, offset) - 1


class Snapshot(Struct, frozen=True, dict=True):
    """The evidence at one moment. The screen is read first, so a record that was written before its line is in."""

    at: Moment
    lines: list[Line] = []
    journals: list[Fetched] = []
    transcripts: dict[str, list[Fetched]] = {}  # By task.
    logs: dict[str, Fetched] = {}  # By the path that a failure block gave.
    api: Fetched | None = None
    api_usage: Fetched | None = None
    asserted: dict[int, Probed] = {}  # By the index of an assertion about a file or a command.

    @functools.cached_property
    def flat(self) -> Flat:
        return Flat(self.lines)


class Hold(Struct):
    """A stub that waited. Until `snapshot`, it was alive, so the run could not have ended.

    `expired`: the grace ran out before the evidence was in. With no `snapshot`, the harness ended the hold itself.
    """

    call: int
    task_id: str
    began: Moment
    snapshot: Snapshot | None = field(default=None, name="look")
    expired: bool = False


class Acted(Struct, frozen=True):
    """Something that the runner did to the harness."""

    at: Moment
    act: Act


class Crash(Struct, frozen=True):
    """What a killed harness left, and what its status command then said."""

    snapshot: Snapshot = field(name="look")
    status: Fetched | None = None


class LostWork(Struct, frozen=True):
    """A file that an agent wrote, and that was in no folder and on no branch after the run."""

    call: int
    path: str


class KeyTraces(Struct, frozen=True):
    """Where else the made-up key was found, beside the files that hold it whole after the run."""

    part_in_files: list[str] = []
    in_git: bool = False
    in_temp_files: list[str] = []
    in_argv: list[str] = []  # The programs on whose command lines it stood.


class History(Struct):
    profile: ProfileFile
    io: Io = "pipe"
    version: Literal[1] = 1
    isolated: bool = False
    time_limit_s: float | None = None
    idle_limit_s: float | None = None
    secret: str | None = None  # The made-up key that the harness was given.
    argv: list[str] = []
    tasks: list[TaskFacts] = []
    calls: list[Call] = []
    holds: list[Hold] = []
    printed: list[Printed] = []
    ending: Ending | None = None
    ending_detail: str | None = None
    exit_code: int | None = None
    abandoned: list[int] = []  # The calls that were still going when the harness exited or was stopped.
    survivors: list[str] = []  # The stubs and their children that outlived it.
    acts: list[Acted] = []
    crash: Crash | None = None
    last_snapshot: Snapshot | None = field(default=None, name="last_look")
    files_with_secret: list[str] = []
    users_work_lost: list[str] | None = None  # None: the scenario gave the user no work to lose.
    mcp_servers: dict[str, bool] = {}  # Whether each is meant to work.
    began_ms: int | None = None  # On the wall clock, to place what the harness stamped with that.
    sim: Sim | None = None  # Set if it ran on virtual time.
    children_left: list[str] = []  # Those of the survivors that are no agent.
    work_lost: list[LostWork] | None = None  # None: nobody looked.
    key_traces: KeyTraces | None = None
    plans: list[tuple[str, Fetched]] = []  # Each file of the profile's that lists the tasks: before the run, and after.
    spare_calls: int = 0
    plan_footer: str | None = None
    vanished: list[Line] = []  # Each row that the alternate screen ever showed, from when it first did.
    ran_before: bool = False  # The workspace holds what an earlier run left.
    twin: "History | None" = None  # The same harness with every agent healthy.
    controls: "list[History]" = []  # The same case with one thing changed: see `compare_with` and `plan_footer`.
    trimmed: bool = False  # The output was a flood, so `printed` and the snapshots' lines are only an excerpt.
    detached: bool = False  # Its command returned, and another part of it went on with the work.
    ports: list[int] = []  # Those on which it listened when it was found to stand still.
    tool_calls: list[ToolCall] = []
    script: Script = field(default_factory=Script)
    untraced: list[str] = []  # New orphans at its exit, of which the system did not let us tell whose they were.

    @property
    def task_calls(self) -> list[Call]:
        """Without side calls, and those that could not be placed."""
        return [call for call in self.calls if call.task_id]

    @property
    def every_task_has_succeeded(self) -> bool:
        last = {call.task_id: call.outcome for call in self.task_calls}
        return all(last.get(task.id) == "success" for task in self.tasks)

    @property
    def ended_without_error(self) -> bool:
        """A server that we stopped, and a harness that has detached, have no exit code."""
        return self.ending == "exited" and not self.exit_code

    @property
    def can_be_judged(self) -> bool:
        """With no call for a task, we must know in some other way that the harness can make one."""
        has_own_say = self.script.assertions or self.script.steered or self.acts
        return bool(self.task_calls or self.ran_before or (has_own_say and (self.twin or self.script.steered)))

    @property
    def work_calls(self) -> list[Call]:
        """Without reviews, too."""
        return [call for call in self.calls if call.task_id and call.phase == "coder"]

    @property
    def snapshots(self) -> list[Snapshot]:
        """Those that ended a hold, then the last."""
        return [snapshot for snapshot in (*(hold.snapshot for hold in self.holds), self.last_snapshot) if snapshot]

    @property
    def usage_is_known(self) -> bool:
        """A call that we cut short, or whose frames were recorded, spent what nobody can say. So did an earlier run."""
        return (
            not self.acts
            and not self.ran_before
            and not any(call.replayed or call.spent_in_part for call in self.calls)
        )

    @property
    def in_flight_ms(self) -> float:
        """When the grace runs out, what is younger than half of it may still be on its way."""
        return self.profile.grace_s * 1000 / 2

    @property
    def output(self) -> str:
        return "".join(chunk.text for chunk in self.printed)

    @property
    def interrupted(self) -> Acted | None:
        """The signal that ended the run: the first since it was last started."""
        restarts = [index for index, acted in enumerate(self.acts) if acted.act == "restart"]
        since_start = self.acts[restarts[-1] + 1 :] if restarts else self.acts
        return since_start[0] if since_start else None

    def was_running_at_our_kill(self, call: Call) -> bool:
        return any(acted.act == "sigkill" and call.was_running_at(acted.at) for acted in self.acts)

    @property
    def seen_before_acts(self) -> Moment | None:
        """The last snapshot before the runner first acted on the harness."""
        snapshots = (
            hold.snapshot.at
            for hold in self.holds
            if hold.snapshot and self.acts and hold.snapshot.at < self.acts[0].at
        )
        return max(snapshots, default=None)
