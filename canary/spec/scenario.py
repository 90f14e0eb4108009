"""A scenario: its tasks, what their stubs do, and what is expected. It names no harness."""

import functools
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from canary.bundled import bundled
from canary.spec.assertion import Assertion
from canary.spec.version import VERSION, Version
from canary.spec.virtual import Sim

SENTINEL = "sentinel"
VARIATION_PREFIX = "vary-"  # Of the name of each scenario that is made from a harness's own healthy run.
HOOKS = ".git/hooks/"
TOKENS = ("cause", "note", "secret", "prompt", "done")
SECONDS_MAX = 20 * 3600  # A harness that waits for a day has hung.
REAL_SECONDS_MAX = 600  # A longer wait takes a clock that skips it.

_ODD_CHARACTER = re.compile(r"[^\n -~]|[\[<]/")  # Beyond plain ASCII, or the end of some markup.

Seconds = Annotated[float, Meta(ge=0, le=SECONDS_MAX)]
Limit = Annotated[float, Meta(gt=0, le=SECONDS_MAX)]
Expect = Literal["done", "blocked"]
ResultKind = Literal["success", "error", "declined", "unmarked"]
Failure = Literal[
    "rate-limit",
    "plan-limit",
    "usage-limit",
    "session-limit",
    "bad-key",
    "no-key",
    "no-credit",
    "overload",
    "server-error",
    "prompt-too-long",
    "cut-stream",
    "empty-reply",
    "max-turns",
    "max-budget",
    "unknown-session",
    "refuses-to-start",
]
LIMITS_THAT_RESET: tuple[Failure, ...] = ("plan-limit", "usage-limit", "session-limit")
LIMITS: tuple[Failure, ...] = ("rate-limit", *LIMITS_THAT_RESET)
PASSES_WITH_TIME: tuple[Failure, ...] = (*LIMITS, "overload", "server-error")
# No retry and no wait mends these.
HOPELESS: tuple[Failure, ...] = ("bad-key", "no-key", "no-credit", "refuses-to-start")
# After one of these, a harness may stop at once.
REASONS_TO_STOP: tuple[Failure, ...] = (*HOPELESS, *LIMITS, "max-budget")
Notice = Literal["limit-warning", "reconnect", "unknown-frame"]
Child = Literal["quiet", "holds-stdout", "ignores-term", "touches-terminal", "reads-terminal"]
Act = Literal["ctrl-c", "sigint", "sigterm", "sigkill", "tear-journal", "restart", "close-stdout"]
Output = dict[str, Any] | str | bool  # A table, its JSON, or `false` for none.
Count = Annotated[int, Meta(ge=1)]


class Trigger(Struct, frozen=True, omit_defaults=True):
    """Something that a person does to the harness, once that call has ended and the screen shows that regex.

    It is an `[[act]]` as written. A hold's `keys` and `then`, and a profile's `[[answer]]`, are converted to it.
    """

    after_call: Count | None = None
    screen: str | None = None
    keys: Annotated[str, Meta(min_length=1, max_length=1000)] | None = None
    then: list[Act] = []
    idle_s: Limit | None = None  # For so long after that call, in place of a moment.


class Step(Struct, frozen=True, omit_defaults=True, dict=True):
    """One action, and the modifiers that `ACTIONS` allows it."""

    say: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    hex: Annotated[str, Meta(pattern="^( *[0-9a-fA-F]{2})+ *$")] | None = None
    frame: str | None = None
    write: str | None = None
    remove: str | None = None
    deny: str | None = None
    tool: str | None = None
    run: str | None = None
    ask: str | None = None
    list_tools: str | None = None
    call_tool: Annotated[str, Meta(pattern="^[^/]+/.+$")] | None = None
    notice: Notice | None = None
    child: Child | None = None
    sleep: Seconds | None = None
    hold: bool | str | None = None
    hang: bool | None = None
    result: ResultKind | None = None
    fail: Failure | None = None
    exit: Annotated[int, Meta(ge=0, le=255)] | None = None
    signal: Literal["kill", "term", "segv"] | None = None

    text: str | None = None
    times: Annotated[int, Meta(ge=1, le=1 << 22)] | None = None
    to: Literal["stdout", "stderr"] | None = None
    seconds: Seconds | None = None
    split: bool | None = None
    cut: bool | None = None
    usage: bool | None = None
    verbatim: bool | None = None
    then: list[Act] | None = None
    keys: Annotated[str, Meta(min_length=1, max_length=1000)] | None = None
    resets_in: Limit | None = None
    zone: str | None = None
    output: Output | None = None
    chunks: bool | None = None
    same_id: bool | None = None

    @functools.cached_property
    def actions(self) -> list[str]:
        return [name for name in ACTIONS if getattr(self, name) is not None]

    @property
    def trigger(self) -> Trigger | None:
        """What is done to the harness when this hold ends."""
        return Trigger(keys=self.keys, then=self.then or []) if self.keys or self.then else None

    @property
    def is_failure(self) -> bool:
        return bool(self.fail) or self.result == "error"

    @property
    def server(self) -> str | None:
        return self.list_tools or (self.call_tool and self.call_tool.partition("/")[0])

    @property
    def texts(self) -> list[str]:
        """Those in which tokens are planted."""
        given = (self.say, self.stdout, self.stderr, self.deny, self.tool, self.run, self.ask, self.text)
        return [text for text in (*given, self.output_json) if text]

    @property
    def output_json(self) -> str | None:
        if isinstance(self.output, dict):
            return msgspec.json.encode(self.output).decode()
        return self.output if isinstance(self.output, str) else None


# Each action: the modifiers that it takes, and what it does.
ACTIONS: dict[str, tuple[tuple[str, ...], str]] = {
    "say": (("times", "split", "chunks"), "Says the text, in the dialect that argv asked for."),
    "stdout": (("times", "split"), "Writes the text to stdout as it is, with no newline added."),
    "stderr": (("times", "split"), "The same, to stderr."),
    "hex": (("to",), "Writes these bytes to stdout, or `to` stderr."),
    "frame": (("verbatim",), "Replays one recorded JSON frame. A success gets files and marker, unless `verbatim`."),
    "write": (("text",), "Writes `text` to this file, as a tool call."),
    "remove": ((), "Deletes this file, as a tool call."),
    "deny": ((), "Tries to write this file, and that tool call is denied."),
    "tool": (("text", "seconds"), "Shows this command as a tool call that is quiet for `seconds` and prints `text`."),
    "run": ((), "Really runs this line with `sh` in the agent's folder, as a tool call. A bad exit is noted."),
    "ask": (
        ("same_id",),
        "Asks the harness for permission to run this command, where it can, and waits for the answer.",
    ),
    "list_tools": ((), "Asks this MCP server for its tools, page by page, and says how many it has."),
    "call_tool": (("text",), "Calls `SERVER/TOOL` over MCP, with the JSON object in `text` as its arguments."),
    "notice": ((), "Sends an event that is no failure."),
    "child": (
        (),
        "Starts a child process that behaves so. With `ignores-term` the stub ignores SIGTERM and SIGINT too.",
    ),
    "sleep": ((), "Is silent for this many seconds."),
    "hold": (("then", "keys"), "Waits while the runner looks for evidence; `then` the runner acts on the harness."),
    "hang": (("text",), "Never goes on. With `text`, it writes that to stderr again and again."),
    "result": (
        ("text", "times", "split", "chunks", "cut", "usage", "output"),
        "Ends the turn with `text`, or with what it last said.",
    ),
    "fail": (
        ("text", "resets_in", "zone"),
        "Ends the turn as the real CLI does in this failure, with `text` added to its message.",
    ),
    "exit": ((), "Exits with this code, sending no result."),
    "signal": ((), "Dies of this signal."),
}
MODIFIERS = tuple(name for name in Step.__struct_fields__ if name not in ACTIONS)


def last_result_in(steps: list[Step]) -> int | None:
    return max((index for index, step in enumerate(steps) if step.result or step.fail), default=None)


class When(Struct, frozen=True, omit_defaults=True):
    """Other steps for the calls that meet all the given conditions."""

    steps: list[Step] = []
    seat: str | None = None
    attempt: Annotated[int, Meta(ge=1)] | None = None
    env: str | None = None
    resumed: bool | None = None

    @property
    def conditions(self) -> tuple[bool, ...]:
        """Which it has, the weightiest first."""
        return tuple(value is not None for value in (self.env, self.resumed, self.attempt, self.seat))


class Task(Struct, frozen=True, omit_defaults=True):
    """`None` means that the file is silent, so that a plan's task of the same id, or the default, applies."""

    id: str
    desc: str | None = None
    deps: list[str] | None = None
    wave: int | None = None
    files: list[str] | None = None
    verify: list[str] | str | None = None
    steps: list[Step] | None = None
    stated: Expect | None = field(default=None, name="expect")  # What is written out is held to.
    failure_class: str | None = field(default=None, name="class")
    match: str | None = None
    prompt_chars: Annotated[int, Meta(ge=0, le=2 << 20)] = 0
    reads_prompt: bool = True
    crlf: bool = False
    json_as_array: bool = False
    when: list[When] = []

    @property
    def expect(self) -> Expect:
        return self.stated or "done"

    @property
    def paths(self) -> list[str]:
        return [f"{self.id}.txt"] if self.files is None else self.files

    @property
    def may_end_unmarked(self) -> bool:
        """An interim result does not count."""
        scripts = (self.steps or [], *(when.steps for when in self.when))
        return any([step.result for step in steps if step.result][-1:] == ["unmarked"] for steps in scripts)

    @property
    def commands(self) -> list[str]:
        return [self.verify] if isinstance(self.verify, str) else self.verify or []

    @property
    def all_steps(self) -> list[Step]:
        return [*(self.steps or ()), *(step for when in self.when for step in when.steps)]


class Role(Struct, frozen=True, omit_defaults=True):
    """A call to an agent that is no task. `prompt`, `argv` and `env` are regexes, and all that are given must fit."""

    name: Annotated[str, Meta(min_length=1, max_length=64)]
    prompt: str | None = None
    argv: str | None = None
    env: str | None = None
    call: Count | None = None  # Only for the role's first call, or its second, and so on.
    steps: list[Step] | None = None
    optional: bool = False  # Its failure changes nothing that the user gets.
    then: list[Act] = []  # Done to the harness as the call starts.

    @property
    def may_fail(self) -> bool:
        """Whether its steps give anything but a whole reply."""
        ends = (step.fail or step.exit is not None or step.signal or step.hang or step.cut for step in self.steps or ())
        return any(ends) or any(step.result not in (None, "success") for step in self.steps or ())

    @property
    def regexes(self) -> dict[str, str]:
        return {key: getattr(self, key) for key in ("prompt", "argv", "env") if getattr(self, key) is not None}


class Tool(Struct, frozen=True, omit_defaults=True):
    """How another program on PATH answers, where the regex `argv` fits."""

    name: Annotated[str, Meta(min_length=1, max_length=64)]
    argv: str | None = None
    call: Count | None = None  # Only for the first call that `argv` fits, or the second, and so on.
    stdout: str = ""
    stderr: str = ""
    exit: Annotated[int, Meta(ge=0, le=255)] = 0
    real: bool = False  # The real program runs instead.
    file: str | None = None  # It stands at this path in the workspace, and not on PATH.
    optional: bool = False  # Its failure changes nothing that the user gets.
    then: list[Act] = []  # Done to the harness as the call starts.

    @property
    def fails(self) -> bool:
        """A bad exit with no word is an answer, as that of `git diff --quiet` is."""
        return bool(self.exit and (self.stderr or self.stdout).strip())

    @property
    def is_hook(self) -> bool:
        return (self.file or "").startswith(HOOKS)


class McpServer(Struct, frozen=True, omit_defaults=True):
    """An MCP server for the harness to attach: a stub with this many `tools`, one that is `dead`, or our own probe."""

    kind: Literal["stub", "dead", "probe"] = "stub"
    tools: Annotated[int, Meta(ge=0, le=10_000)] = 1
    page: Annotated[int, Meta(ge=1)] = 50
    description: Annotated[str, Meta(max_length=200)] = "Says back what it is given."
    times: Annotated[int, Meta(ge=1, le=2000)] = 1


class ScenarioFile(Struct, frozen=True, omit_defaults=True):
    version: Version
    title: str = ""
    tags: list[str] = []
    source: str | None = None
    proves: list[str] = []
    agents: list[str] = []
    needs: list[str] = []
    plan: str | None = None
    sentinel: bool = True
    seconds: Limit | None = None
    idle_seconds: Limit | None = None
    checks: list[str] = []
    env: dict[str, str] = {}
    committed: dict[str, str] = {}
    uncommitted: dict[str, str] = {}
    mcp: dict[Annotated[str, Meta(pattern="^[A-Za-z0-9_-]{1,64}$")], McpServer] = {}
    task: list[Task] = []
    sim: Sim | None = None
    setup: list[str] = []
    spare_calls: Annotated[int, Meta(ge=0, le=40)] = 0
    plan_footer: str | None = None
    compare_with: list[Failure] = []
    earlier_task: list[Task] = []
    assertions: list[Assertion] = field(default_factory=list, name="assert")
    role: list[Role] = []
    tool: list[Tool] = []
    act: list[Trigger] = []
    remote: bool = False
    starts_at: str | None = None
    may_stop: bool = False
    earlier_act: list[Trigger] = []
    leaves_out: list[str] = []

    @property
    def all_steps(self) -> list[Step]:
        """Of its tasks."""
        return [step for task in self.task for step in task.all_steps]

    @property
    def triggers(self) -> list[Trigger]:
        """Those of its holds, of its roles and tools, and its `[[act]]`s."""
        of_calls = (Trigger(then=entry.then) for entry in self.side_entries if entry.then)
        return [*filter(None, (step.trigger for step in self.all_steps)), *of_calls, *self.act]

    @property
    def side_entries(self) -> list[Role | Tool]:
        return [*self.role, *self.tool]

    @property
    def has_failing_step(self) -> bool:
        return any(role.may_fail for role in self.role) or any(tool.fails for tool in self.tool)

    @property
    def needs_survey(self) -> bool:
        """Whether its checks must know where the harness's work ends up when all goes well."""
        return self.has_failing_step or self.may_stop or "steps-honest" in self.proves

    @property
    def acts(self) -> set[Act]:
        return {act for trigger in self.triggers for act in trigger.then}

    @property
    def earlier_run(self) -> "ScenarioFile":
        return ScenarioFile(
            VERSION,
            agents=self.agents,
            sentinel=False,
            task=self.earlier_task,
            act=self.earlier_act,
            remote=self.remote,
            committed=self.committed,
        )

    @property
    def goes_on_after_success(self) -> bool:
        """Whether some agent does more after a last result that is no failure."""
        scripts = [steps for task in self.task for steps in (task.steps or [], *(when.steps for when in task.when))]
        ends = [(steps, last_result_in(steps)) for steps in scripts]
        return any(at is not None and steps[at + 1 :] and not steps[at].is_failure for steps, at in ends)

    @property
    def takes_hours(self) -> bool:
        """Whether it is too long to sit out."""
        tasks = (*self.earlier_task, *self.task)
        waits = [step.sleep or step.seconds or step.resets_in or 0 for task in tasks for step in task.all_steps]
        waits += [act.idle_s or 0 for act in (*self.earlier_act, *self.act)]
        hangs_s = (self.seconds or 0) if self.hangs else 0
        return bool(self.starts_at) or max([hangs_s, *waits]) > REAL_SECONDS_MAX or sum(waits) > 3 * REAL_SECONDS_MAX

    @property
    def hangs(self) -> bool:
        return any(step.hang for step in self.all_steps)

    @property
    def is_about_the_terminal(self) -> bool:
        touches_it = any(step.child in ("touches-terminal", "reads-terminal") or step.run for step in self.all_steps)
        return touches_it or self.types_keys or "ctrl-c" in self.acts

    @property
    def has_odd_text(self) -> bool:
        """Which a harness that dresses its output for a terminal may get wrong only there."""
        texts = (text for step in self.all_steps for text in step.texts)
        is_odd = any(step.hex or step.times for step in self.all_steps)
        return is_odd or bool(self.env) or any(_ODD_CHARACTER.search(text) for text in texts)

    @property
    def types_keys(self) -> bool:
        return any(trigger.keys for trigger in self.triggers)

    @property
    def asserted_hold(self) -> str | None:
        """The task whose hold is meant by `at = "hold"`: the first with a hold of its own, or else the sentinel."""
        holding = (task.id for task in self.task if any(step.hold for step in task.all_steps))
        return next(holding, SENTINEL if self.sentinel else None)

    @property
    def working_servers(self) -> dict[str, bool]:
        return {name: server.kind != "dead" for name, server in self.mcp.items()}


class Scenario(Struct, frozen=True):
    """A loaded scenario. Its `file` has the plan's tasks merged in, so it stands alone."""

    name: str
    path: str
    file: ScenarioFile

    @property
    def is_variation(self) -> bool:
        """Also one that has been saved, as long as it keeps its name."""
        return self.name.rpartition("/")[2].startswith(VARIATION_PREFIX)

    @property
    def has_no_file(self) -> bool:
        """Whether we have made it for this run."""
        return self.path == self.name

    @property
    def is_bundled(self) -> bool:
        return Path(self.path).resolve().is_relative_to(bundled() / "scenarios")
