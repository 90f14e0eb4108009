"""What every part of the core works with: the plan, the folded state, the time, and the one `emit`."""

import shlex
from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from canary.runplan.core.errors import RunplanError
from canary.runplan.core.inputs.plan import Plan
from canary.runplan.core.inputs.settings import Settings
from canary.runplan.core.messages import Effect, Emit, Now, Write
from canary.runplan.core.records import codec
from canary.runplan.core.records.events import Event
from canary.runplan.core.records.masking import Secrets, secrets_in
from canary.runplan.core.records.phases import log_name
from canary.runplan.core.records.state import Run, TaskState
from canary.runplan.core.text import Tail, timestamp

CloneState = Literal["needs-setup", "has-run-setup", "ready"]


def command_for(runs_dir: str, *words: str) -> str:
    """A `runplan` command that works from any folder."""
    return shlex.join(["runplan", *words, "--dir", runs_dir])


def evidence(log_path: str, tail: Tail) -> dict[str, Any]:
    """The fields by which a failure points at its log."""
    line, line_cut = tail.last_line()
    return {
        "log_path": log_path,
        "log_tail": line,
        "log_tail_cut": line_cut,
        "output_tail": tail.text,
        "output_tail_cut": tail.cut,
    }


class Context(Struct):
    run_id: str
    runs_dir: str
    plan: Plan
    settings: Settings
    secrets: Secrets = field(default_factory=Secrets)
    run: Run = field(default_factory=Run)
    tap: tuple[str, ...] = ("tap",)  # The command that stands between an agent and an MCP server.
    checkout: str = ""  # The user's own.
    logs: dict[str, int] = {}  # By task, the number of its latest log. A log may exist that no record names.
    clones: dict[str, CloneState] = {}  # By task, how far the clone for its next job has got.
    now: Now = Now(0, 0)
    effects: list[Effect] = []

    def emit(self, event: Event) -> Event:
        """Stamp an event, fold it into the state and hand it to the journal. Nothing else changes the state.

        An event whose key is known is a replay: it returns the first record, or is refused if its terms differ.
        """
        stamped = msgspec.structs.replace(
            event, seq=self.run.seq + 1, ts=timestamp(self.now.wall_ms), run_id=self.run_id
        )
        record = codec.fit(stamped, self.secrets)
        if record.key and (first := self.run.keyed.get(record.key)):
            if msgspec.structs.replace(record, seq=first.seq, ts=first.ts) != first:
                raise RunplanError(f"the key {record.key!r} was already used with other terms, at seq {first.seq}")
            return first
        self.run.apply(record)
        self.effects.append(Emit(record))
        return record

    def learn_secrets(self, variables: Iterable[tuple[str, str]]) -> None:
        """From files such as `.env`. There a password is often a word, and masking that would spoil our own text."""
        for name, value in variables:
            found = secrets_in({name: value}, self.settings.secret_names).values()
            self.secrets.add(secret for secret in found if not self._is_common_knowledge(name, secret))

    def _is_common_knowledge(self, name: str, secret: str) -> bool:
        if secret in self.runs_dir or any(secret in task.id for task in self.plan.tasks):
            return True
        is_a_word = secret.isalpha() and secret.islower()
        return is_a_word and (secret in name.lower() or any(secret in task.desc for task in self.plan.tasks))

    def write(self, path: str, text: str, fresh: bool = False) -> None:
        if text or fresh:
            self.effects.append(Write(path, text, fresh))

    def new_log(self, task: TaskState, phase: str) -> str:
        """Start the task's next log. It exists before any record names it."""
        number = self.logs[task.id] = self.logs.get(task.id, 0) + 1
        path = f"{self.runs_dir}/{self.run_id}/{log_name(task.id, number, phase)}"
        self.write(path, "", fresh=True)
        return path

    def command(self, *words: str) -> str:
        return command_for(self.runs_dir, *words)

    def budget_usd(self, task: TaskState) -> float | None:
        budget_usd = self.settings.budget_usd
        return task.funded_usd if budget_usd is None else max(budget_usd, task.funded_usd or 0.0)
