"""Drives one call of the stub with no process: what it would write, and how it would end."""

import itertools
from dataclasses import dataclass, field

import msgspec

from canary.agents import ops
from canary.agents.call_router import CallRouter
from canary.agents.task_scripts import scripts_for
from canary.history import Moment
from canary.spec import ProfileFile, Scenario, ScenarioFile


@dataclass
class StubOutput:
    stdout: str = ""
    stderr: str = ""
    code: int | str | None = None
    files: dict = field(default_factory=dict)
    others: list = field(default_factory=list)


class StubDriver:
    def __init__(self, *tasks, work="iterations", sentinel=False, seed=0, **agent):
        file = msgspec.convert({"version": 1, "sentinel": sentinel, "task": list(tasks)}, ScenarioFile)
        profile = msgspec.convert(
            {"version": 1, "name": "p", "command": ["p"], "work": work, "agent": agent}, ProfileFile
        )
        self.scripts = scripts_for(Scenario("s", "s.toml", file), seed)
        self._seq = itertools.count(1)
        self.router = CallRouter(self.scripts, profile, lambda text, *_: text, self._now, seed)

    def _now(self):
        return Moment(next(self._seq), 0)

    @property
    def last(self):
        return self.router.calls[-1]

    def call(self, agent, *argv, stdin="", env=None, in_repository=True, files=None):
        stub = self.router.enter(ops.Invocation(agent, list(argv), env or {}, "/workspace", False, in_repository))
        lines = iter(stdin.splitlines(keepends=True))
        output, reply = StubOutput(), None
        while output.code is None:
            op, reply = stub.ops.send(reply), None
            stub.did(op, self._now())
            match op:
                case ops.Send(fd=ops.STDOUT):
                    output.stdout += op.text
                case ops.Send():
                    output.stderr += op.text
                case ops.ReadStdin():
                    reply = stdin
                case ops.ReadLine():
                    reply = next(lines, "")
                case ops.ReadFile():
                    reply = (files or {}).get(op.path)
                case ops.WriteFile():
                    output.files[op.path] = op.text
                case ops.Exit():
                    output.code = op.code
                case ops.Die():
                    output.code = op.signal
                case _:
                    output.others.append(op)
        return output
