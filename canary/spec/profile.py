"""A profile: how to start a harness and how to read it."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field, structs

from canary.spec.scenario import Role, Tool, Trigger
from canary.spec.server import Server
from canary.spec.version import Version

WaitSeconds = Annotated[float, Meta(gt=0, le=3600)]
Command = Annotated[list[str], Meta(min_length=1)]
Fields = dict[str, str | int | bool]  # Picks the records that have these values.

_SIDE_CALL = "side call"


class Ticks(Struct, frozen=True):
    """How an agent marks its task done in the plan: in `file`, a match of the regex `open` becomes `done`."""

    file: str
    open: str = r"(?<=[-*+] )\[ \]"
    done: str = "[x]"


class Edit(Struct, frozen=True):
    """In a case's copy of the project's `file`, each match of the regex `find` becomes the template `put`."""

    file: str
    find: str
    put: str


class UsualAnswer(Struct, frozen=True):
    """On a terminal, `keys` are typed each time that the regex `screen` is shown."""

    screen: Annotated[str, Meta(min_length=1)]
    keys: Annotated[str, Meta(min_length=1, max_length=1000)]


class Agent(Struct, frozen=True, omit_defaults=True):
    says_done: str | None = None
    says_failed: str | None = None
    side_calls: list[str] = []
    after_success: list[str] = []
    seat_env: str | None = None
    review_seats: list[str] = field(default_factory=lambda: ["review"])
    lenient: bool = False
    min_seconds: Annotated[float, Meta(ge=0, le=60)] | None = None  # None: the canary finds out what is needed.
    ticks: Ticks | None = None
    commits: bool = False
    output: dict[str, Any] | None = None  # A task's reply to a schema. None: the stub makes one up.
    acp: list[str] = []  # More names on PATH for the ACP stub.

    @property
    def may_tick(self) -> bool:
        return bool(self.ticks or self.after_success)


class TerminalPatterns(Struct, frozen=True, omit_defaults=True):
    """Regexes of what the harness claims on screen."""

    success: str | None = None
    done: str | None = None
    failed: str | None = None
    block: str | None = None
    stall: str | None = None
    usage: str | None = None


class TranscriptSources(Struct, frozen=True, omit_defaults=True):
    files: list[str] = []
    url: str | None = None


class LineMapping(Struct, frozen=True, omit_defaults=True):
    """Printed lines that match `pattern` need a record with its named groups and with the fields of `record`."""

    pattern: str
    record: Fields = {}
    recap: bool = False


class UsageFields(Struct, frozen=True, omit_defaults=True):
    """Where the numbers are, as dotted paths."""

    input_tokens: str | None = None
    output_tokens: str | None = None
    cost_usd: str | None = None


class ToolFields(Struct, frozen=True, omit_defaults=True):
    """The records that hold a tool catalogue, and where its parts are. Each tool has a `name` and a `description`."""

    record: Fields
    server: str = "server"
    count: str = "toolCount"
    tools: str = "tools"
    truncated: str = "toolsTruncated"
    tools_max: Annotated[int, Meta(ge=1)] | None = None  # Without these two, it must keep everything.
    description_bytes_max: Annotated[int, Meta(ge=1)] | None = None


class JournalKeys(Struct, frozen=True, omit_defaults=True):
    path: str
    format: Literal["text", "jsonl"] = "text"
    ignore: list[str] = []
    lines: list[LineMapping] = []
    seq: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    attempt_id: str | None = None
    started: Fields | None = None
    done: Fields | None = None
    blocked: Fields | None = None
    tools: ToolFields | None = None
    usage: UsageFields | None = None


class Api(Struct, frozen=True, omit_defaults=True):
    """A JSON view of the live run: a list of tasks, each with an id and a state."""

    url: str
    tasks: str = "tasks"
    id: str = "id"
    state: str = "status"
    failure_class: str | None = None
    done: str = "done"
    blocked: str = "blocked"
    usage_url: str | None = None
    usage: UsageFields | None = None


class Status(Struct, frozen=True, omit_defaults=True):
    """A command that tells how the latest run stands, and a regex of its saying that the run has failed."""

    command: Command
    failed: str


class Policy(Struct, frozen=True, omit_defaults=True):
    """The harness's choices that cannot be seen from outside. One that is stated is no finding, and is checked."""

    stop_after_failures: Annotated[int, Meta(ge=1)] | None = None
    retries: Annotated[int, Meta(ge=0)] | None = None
    calls_per_task: Annotated[int, Meta(ge=1)] = 1
    markers_needed: Annotated[int, Meta(ge=1)] = 1
    after_result_s: Annotated[float, Meta(ge=0, le=600)] | None = None
    logs_at_end: bool = False
    detaches: bool = False
    resumes: bool = False
    skips_hooks: bool = False


class ProfileFile(Struct, frozen=True, omit_defaults=True):
    version: Version
    name: Annotated[str, Meta(min_length=1)]
    command: Command
    work: Literal["tasks", "iterations"]
    timeout_args: list[str] | None = None
    stall_args: list[str] | None = None
    restart: Command | None = None
    grace_s: WaitSeconds = 2.0
    max_gap_s: WaitSeconds = 10.0
    clock: Literal["auto", "real"] = "auto"
    fail_fast: bool = False
    strict: bool = False
    fail_on: Literal["high", "medium", "advice"] | None = None
    features: list[str] = []
    install: str | None = None
    env: dict[str, str] = {}
    setup: list[Command | str] = []
    files: dict[str, str] = {}
    agent: Agent = Agent()
    terminal: TerminalPatterns = TerminalPatterns()
    transcript: TranscriptSources | None = None
    journal: JournalKeys | None = None
    api: Api | None = None
    status: Status | None = None
    policy: Policy = Policy()
    project: str | None = None
    edit: list[Edit] = []
    from_home: list[str] = []
    role: list[Role] = []
    tool: list[Tool] = []
    remote: bool = False
    sandbox: bool = True
    server: Server | None = None
    answer: list[UsualAnswer] = []

    # Several keys say the same in other words. All other code sees them only in these forms.

    @property
    def roles(self) -> list[Role]:
        """A side call is a role with no steps."""
        return [*self.role, *(Role(_SIDE_CALL, argv=regex) for regex in self.agent.side_calls)]

    @property
    def triggers(self) -> list[Trigger]:
        return [Trigger(screen=answer.screen, keys=answer.keys) for answer in self.answer]

    @property
    def stops_at_first_failure(self) -> bool:
        """`fail_fast` allows what `policy.stop_after_failures = 1` demands."""
        return self.fail_fast or self.policy.stop_after_failures == 1

    @property
    def inputs(self) -> list[str]:
        """The templates through which the harness can learn of its tasks."""
        setup = (word for command in self.setup_commands for word in command)
        puts = (edit.put for edit in self.edit)
        return [
            *self.command,
            *self.files.values(),
            *self.env.values(),
            *setup,
            *puts,
            *self._submitted,
            *self._planned,
        ]

    @property
    def _planned(self) -> list[str]:
        """The replies of roles that list the tasks, without their tokens, which are no variables."""
        texts = (text for role in self.role for step in role.steps or () for text in step.texts if "{%" in text)
        return [re.sub(r"\{\{\s*\w+\s*\}\}", "", text) for text in texts]

    @property
    def _submitted(self) -> list[str]:
        submit = self.server and self.server.submit
        if submit and submit.is_for_each_task:
            return [f"{{% for task in tasks %}}{text}{{% endfor %}}" for text in submit.templates]
        return submit.templates if submit else []

    @property
    def passes_prompts(self) -> bool:
        """Whether some template names a task's prompt. A harness of tasks cannot do without."""
        return self.work == "tasks" or self.passes("prompt")

    @property
    def limits_calls(self) -> bool:
        """Whether the harness is told how many calls it may make, or has a plan that tells it."""
        return self.work == "tasks" or self.passes_calls

    @property
    def passes_calls(self) -> bool:
        return self.passes("calls")

    @property
    def takes_a_limit(self) -> bool:
        """Whether a scenario's `seconds` reach the harness."""
        return self.timeout_args is not None or self.passes("seconds")

    def passes(self, name: str) -> bool:
        """Whether some template that the harness gets uses this variable, or this field of a task."""
        return any(re.search(rf"\{{[{{%][^}}]*\b{name}\b", source) for source in self.inputs)

    @property
    def box_plans(self) -> list[str]:
        """The names of its files that give each task a Markdown box."""
        return [name for name, text in self.files.items() if "[ ]" in text and re.search(r"\{%[^}]*\btasks\b", text)]

    @property
    def setup_commands(self) -> list[list[str]]:
        return [["sh", "-c", command] if isinstance(command, str) else command for command in self.setup]


class Profile(Struct, frozen=True):
    """A loaded profile. `given_as` is what a user passes to `--engine` to get it again."""

    given_as: str
    path: str
    file: ProfileFile
    is_bundled: bool = False
    is_runplan: bool = False
    patch: str | None = None  # The script that makes runplan into a broken harness.

    @property
    def is_our_own(self) -> bool:
        """Whether the harness's code comes with the canary. The profile of a public one says how to install it."""
        return self.is_bundled and self.file.install is None

    def with_sandbox(self, sandbox: bool) -> "Profile":
        return structs.replace(self, file=structs.replace(self.file, sandbox=sandbox))
