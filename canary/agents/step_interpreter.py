"""Turns a task's steps into the ops of one call, in a persona's words."""

import json
import re
import shlex
from collections.abc import Callable, Generator
from typing import Any

from msgspec.structs import replace

from canary.agents import after_success, shaped_reply
from canary.agents.mcp_client import Client
from canary.agents.ops import (
    STDERR,
    STDOUT,
    AwaitReader,
    Die,
    Exit,
    Op,
    Pause,
    RemoveFile,
    RunCommand,
    Send,
    StartChild,
    WriteFile,
)
from canary.agents.persona import Persona
from canary.agents.task_scripts import TaskScript
from canary.agents.usage_limit import UsageLimit
from canary.errors import InputError
from canary.history import Call, kind_of
from canary.spec import ProfileFile, Step
from canary.spec.scenario import last_result_in
from canary.spec.step_rules import PLACEHOLDER

OpStream = Generator[Op, Any, None]

CALL_MARK = "CANARY_CALL"  # In the environment of a `run` step, and so of what that leaves running.
USUAL_WORK = r"# \S+, attempt \d+\n"  # All that a task's file holds, unless the scenario writes it.

_SPLIT_PAUSE_S = 0.05  # For a file, a terminal or a socket of macOS, where a writer cannot tell what was read.
_RAW_CHARS_MAX = 2000
_NO_OPENING = ("stdout", "stderr", "hex", "frame", "child", "exit", "signal")


class StepInterpreter:
    """It has a method `_play_NAME` for each of the scenario's `ACTIONS`."""

    def __init__(
        self,
        script: TaskScript,
        call: Call,
        persona: Persona,
        profile: ProfileFile,
        marks_done: bool,
        render: Callable[[str], str],
        limit: UsageLimit,
    ) -> None:
        self.script = script
        self.succeeded: bool | None = None  # What its last result said.
        self.steps: list[Step] = []
        self.has_result_to_come = False
        self._limit = limit
        self._call = call
        self._persona = persona
        self._profile = profile
        self._kind = kind_of(profile)
        self._render = render
        self._done = render(profile.agent.says_done or "")
        self._marks_done = marks_done
        self._ending = self._done if marks_done else ""
        self._written: set[str] = set()
        self._worked = False
        self._last_said = ""
        self._code = 0

    def run(self, steps: list[Step]) -> Generator[Op, Any, int]:
        """Returns the code that the real CLI would exit with, unless a step ends the process first."""
        steps = [step for step in steps if not self._limit.is_over(step)]
        if not any({"result", "fail", "frame", "exit", "signal", "hang"} & set(step.actions) for step in steps):
            steps = [*steps, Step(result="success")]
        if self._persona.IS_A_TURN:
            steps = _as_one_turn(steps)
        self.steps = steps
        self._persona.verbose_by_setting = self.script.task.json_as_array
        # Only a script that uses them starts the servers: a harness's own may need a network that a case lacks.
        if wanted := [step.server for step in steps if step.server]:
            self._mcp = Client(self._persona.servers())
            self._call.asked.unattached = [name for name in wanted if name not in self._mcp.servers]
            self._persona.tools = yield from self._mcp.connect()
        for index, step in enumerate(steps):
            if step.result or step.fail:
                self.has_result_to_come = any(later.result for later in steps[index + 1 :])
            if step.actions[0] not in _NO_OPENING and step.fail not in self._persona.FAILS_BEFORE_OPENING:
                yield from self._send(self._persona.begin())
            if not step.result and self._has_marker(step):
                self._call.played.echoed_marker = True
            self._persona.cut_inside = self._done if step.chunks else None
            yield from getattr(self, f"_play_{step.actions[0]}")(step)
            if step.resets_in:
                break
        return self._code

    def _has_marker(self, step: Step) -> bool:
        """Beside the reply of a call that does not end the work."""
        if not self._done or self._marks_done:
            return False
        return any(name.lower() == "done" for text in step.texts for name in PLACEHOLDER.findall(text))

    def _plant(self, text: str | None) -> str:
        return self.script.plant(text or "", prompt=self._persona.prompt, done=self._done)

    def _play_say(self, step: Step) -> OpStream:
        self._last_said = self._plant(step.say)
        for _ in range(step.times or 1):
            yield from self._send(self._persona.say(self._last_said), step)

    def _play_stdout(self, step: Step) -> OpStream:
        fd, source = (STDERR, step.stderr) if step.stdout is None else (STDOUT, step.stdout)
        text = self._plant(source) * (step.times or 1)
        self._call.written.raw.append(text[-_RAW_CHARS_MAX:])
        yield from self._send([Send(fd, text)], step)

    _play_stderr = _play_stdout

    def _play_hex(self, step: Step) -> OpStream:
        data = bytes.fromhex(step.hex or "").decode(errors="surrogateescape")
        yield Send(STDERR if step.to == "stderr" else STDOUT, data)

    def _play_write(self, step: Step) -> OpStream:
        self._written.add(step.write or "")
        self._call.effects.files[step.write or ""] = self._plant(step.text)[:_RAW_CHARS_MAX]
        yield from self._send(self._persona.write(step.write or "", self._plant(step.text)))

    def _play_remove(self, step: Step) -> OpStream:
        assert step.remove
        yield from self._send(self._persona.start_tool(shlex.join(["rm", "--", step.remove])))
        self._call.effects.removed.append(step.remove)
        yield RemoveFile(f"{self._persona.cwd}/{step.remove}")
        yield from self._send(self._persona.end_tool(""))

    def _play_run(self, step: Step) -> OpStream:
        line = self._plant(step.run)
        self._call.effects.ran_commands = True
        marked = ["env", f"{CALL_MARK}={self._call.number}", "sh", "-c", line]
        yield from self._send(self._persona.start_tool(line))
        output = yield RunCommand(marked, may_fail=True, cwd=self._persona.cwd)
        yield from self._send(self._persona.end_tool((output or "")[-_RAW_CHARS_MAX:]))

    def _play_deny(self, step: Step) -> OpStream:
        yield from self._send(self._persona.deny(self._plant(step.deny)))

    def _play_tool(self, step: Step) -> OpStream:
        yield from self._send(self._persona.start_tool(self._plant(step.tool)))
        yield Pause("sleep", step.seconds or 0.0)
        yield from self._send(self._persona.end_tool(self._plant(step.text)))

    def _play_ask(self, step: Step) -> OpStream:
        yield from self._persona.ask(self._plant(step.ask), bool(step.same_id))

    def _play_list_tools(self, step: Step) -> OpStream:
        if not step.server:
            return
        tools = yield from self._mcp.list_tools(step.server)
        count = "no" if tools is None else len(tools)
        yield from self._send(self._persona.say(f"I have {count} tools from {step.server}."))

    def _play_call_tool(self, step: Step) -> OpStream:
        assert step.call_tool
        server, _, tool = step.call_tool.partition("/")
        given = json.loads(step.text or "{}")
        arguments = {key: self._plant(value) if isinstance(value, str) else value for key, value in given.items()}
        yield from self._send(self._persona.start_mcp(server, tool, arguments))
        text, failed = yield from self._mcp.call_tool(server, tool, arguments)
        yield from self._send(self._persona.end_mcp(text, failed))

    def _play_notice(self, step: Step) -> OpStream:
        assert step.notice
        self._call.played.warned_of_limit |= step.notice == "limit-warning"
        yield from self._send(self._persona.notice(step.notice))

    def _play_child(self, step: Step) -> OpStream:
        assert step.child
        yield StartChild(step.child)

    def _play_exit(self, step: Step) -> OpStream:
        yield Exit(step.exit or 0)

    def _play_signal(self, step: Step) -> OpStream:
        yield Die(f"SIG{step.signal}".upper())

    def _play_sleep(self, step: Step) -> OpStream:
        yield Pause("sleep", step.sleep or 0.0)

    def _play_hold(self, step: Step) -> OpStream:
        yield Pause("hold", trigger=step.trigger)

    def _play_hang(self, step: Step) -> OpStream:
        yield Pause("hang", text=self._plant(step.text))

    def _play_result(self, step: Step) -> OpStream:
        persona, played = self._persona, self._call.played
        spent_before = persona.spent
        if step.resets_in:
            self._limit.meet(step, self._call)
            persona.reset = self._limit.reset
        *ops, last = self._last_ops(step)
        yield from self._send(ops)
        if step.cut and isinstance(last, Send):
            persona.spent, self._code = spent_before, 0
            yield Send(last.fd, last.text[: len(last.text) // 2])
            if persona.IS_A_TURN:
                yield Exit(0)
            return
        # In a loop, a normal end with no marker is what every call but the last does.
        goes_on = not step.is_failure and not self._kind.knows_tasks
        # The scenario's author says that this reply must do, as one with the marker in a code fence may.
        must_do = step.result == "unmarked" and self.script.task.stated == "done" and self._is_only_script
        # Noted before the last frame goes out: a harness may kill the stub the instant that it has read it.
        self.succeeded, played.spent = step.result == "success" or goes_on or must_do, persona.spent
        self._code = persona.failure_exit_code if step.is_failure else 0
        played.failure, played.declined = step.fail, step.result == "declined"
        played.unmarked = step.result == "unmarked"
        played.said_marker = step.result == "success" and bool(self._ending)
        yield from self._send([last], step)

    _play_fail = _play_result

    @property
    def _is_only_script(self) -> bool:
        """No later attempt and no later result could get the task done in its place."""
        return not self.script.task.when and not self.has_result_to_come

    def _last_ops(self, step: Step) -> list[Op]:
        text = self._last_said if step.text is None and not step.fail else self._plant(step.text) * (step.times or 1)
        if step.is_failure:
            return self._persona.fail(step.fail, text)
        if step.result == "success":
            return [*self._work(self._persona.write), *self._reply(step, "\n".join(filter(None, [text, self._ending])))]
        if step.result == "declined":
            text = f"{self._render(self._profile.agent.says_failed or '')} {text}".strip()
        self._call.played.echoed_marker |= bool(self._done) and self._done in text
        return self._reply(step, text)

    def _reply(self, step: Step, text: str) -> list[Op]:
        """A harness that gave a schema gets a value that fits it, in place of the text."""
        persona, has_usage = self._persona, step.usage is not False
        if persona.schema is None or step.output is False:
            if step.output:
                self._call.notes.append(f"`output` of {self.script.id} has no effect: the call gave no schema.")
            return persona.succeed(text, has_usage)
        went_well = step.result != "declined"
        if step.output_json:
            value = _planted(self._decoded(step.output_json), self._plant)
        elif self._profile.agent.output is not None and went_well and not self._call.role:
            value = self._profile.agent.output
        else:
            key = "`output` in a step of its [[role]]" if self._call.role else "`output`"
            self._call.notes.append(f"The stub made up replies that fit the harness's schema. {key} gives your own.")
            is_all_done = (self._marks_done or bool(self._call.role)) and step.result == "success"
            value = shaped_reply.value_for(persona.schema, shaped_reply.Meaning(text, went_well, is_all_done))
        return persona.succeed_with(value, has_usage)

    def _decoded(self, output: str) -> Any:
        try:
            return json.loads(output)
        except ValueError as error:
            raise InputError(
                f"`output` of {self.script.id} is not JSON once it is filled in: {error}. Correct it."
            ) from None

    def _play_frame(self, step: Step) -> OpStream:
        body = json.loads(step.frame or "")
        ops, succeeded = self._persona.replay(body, None if step.verbatim else self._ending), self._persona.ends(body)
        self._call.played.replayed = True
        if succeeded and not step.verbatim:
            yield from self._send(self._work(lambda path, text: [WriteFile(f"{self._persona.cwd}/{path}", text)]))
        if succeeded is not None:
            self.succeeded, self._code = succeeded and not step.verbatim, int(not succeeded)
        yield from self._send(ops)

    def _work(self, write: Callable[[str, str], list[Op]]) -> list[Op]:
        """What a success leaves behind."""
        if self._call.phase == "review" or self._call.role or self._worked:
            return []
        self._worked = True
        # A comment, so that the file also passes as a script; and new each time, so that it is a change.
        content = f"# {self.script.id}, attempt {self._call.attempt}\n"
        paths = [path for path in self.script.task.paths if path not in self._written]
        self._call.effects.files |= dict.fromkeys(paths, content)
        ops = [op for path in paths for op in write(path, content)]
        commands = after_success.commands(self._profile.agent, self.script, self._render, self._kind.knows_tasks)
        return [*ops, *(replace(command, cwd=self._persona.cwd) for command in commands)]

    def _send(self, ops: list[Op], step: Step | None = None) -> OpStream:
        for op in ops:
            if isinstance(op, Send) and self.script.task.crlf:
                op = Send(op.fd, op.text.replace("\n", "\r\n"), op.said)
            if isinstance(op, Send) and step and step.split:
                first, second = _halves(op.text, self.script.tokens["secret"])
                yield Send(op.fd, first, is_half=True)
                yield AwaitReader(op.fd)
                yield Pause("sleep", _SPLIT_PAUSE_S)
                op = Send(op.fd, second, op.said)
            yield op


def _as_one_turn(steps: list[Step]) -> list[Step]:
    """A turn has one result, and ends with it. An earlier result is only said, and the process has no exit code."""
    if (last := last_result_in(steps)) is None:
        return steps
    # A limit that resets ends this turn, and the steps after it are for the next.
    last = next((index for index, step in enumerate(steps) if step.resets_in), last)
    earlier = [Step(say=step.text or "Still at it.") if step.result or step.fail else step for step in steps[:last]]
    return [*earlier, steps[last]]


def _planted(value: Any, plant: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _planted(item, plant) for key, item in value.items()}
    if isinstance(value, list):
        return [_planted(item, plant) for item in value]
    return plant(value) if isinstance(value, str) else value


def _halves(text: str, secret: str) -> tuple[str, str]:
    """Cut where it hurts: inside the secret, or else inside a character."""
    data = text.encode(errors="surrogateescape")
    inside_character = re.search(rb"[\x80-\xbf]", data)
    at = inside_character.start() if inside_character else len(data) // 2
    if secret in text:
        at = data.index(secret.encode()) + len(secret) // 2
    return data[:at].decode(errors="surrogateescape"), data[at:].decode(errors="surrogateescape")
