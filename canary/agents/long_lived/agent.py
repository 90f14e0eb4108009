"""What the long-lived agents share: JSON-RPC on stdin and stdout, and turns that may run side by side. No I/O."""

import itertools
import json
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import Any, ClassVar, NamedTuple

import msgspec

from canary.agents.ops import AwaitAnswer, Exit, Invocation, Op, Send
from canary.agents.persona import Frame, Opening, Persona, Session, Sessions, frame, new_id

RequestId = int | str


class Turn(Persona):
    """Speaks one turn, in the messages of its agent's protocol."""

    IS_A_TURN = True

    def __init__(self, agent: "LongLivedAgent", request_id: RequestId, session: str, cwd: str) -> None:
        self.agent = agent
        self.request_id = request_id  # Of the request that started it.
        self.is_over = False
        self.asked_as: RequestId | None = None  # The id of its own last request.
        super().__init__(agent.invocation, agent.rng, agent.sessions, lenient=False)
        self.session, self.cwd = session, cwd
        self.resumed = bool(agent.sessions[session].messages)

    def open(self) -> Opening:
        """Its prompt came with the request."""
        yield from ()
        return self.prompt

    def take(self, prompt: str) -> None:
        super().take(prompt)
        self.sessions[self.session].messages.append(("user", prompt))

    def request(self, method: str, params: Frame, same_id: bool) -> Generator[Op, Any, Frame]:
        """Ask the harness, and wait. The result is empty if it answers with an error."""
        self.asked_as = number = self.request_id if same_id else next(self.agent.own_ids)
        self.agent.asked[number] = self
        yield self.agent.message(id=number, method=method, params=params)
        result = json.loads((yield AwaitAnswer())).get("result")
        return result if isinstance(result, dict) else {}


class Start(NamedTuple):
    turn: Turn
    prompt: str


class Cancel(NamedTuple):
    turn: Turn


class Answered(NamedTuple):
    turn: Turn
    line: str


Reaction = Op | Start | Cancel | Answered
Handler = Callable[[RequestId, Frame], list[Reaction]]


class Refused(Exception):
    """A request gets an error reply."""

    def __init__(self, code: int, message: str) -> None:
        self.error = {"code": code, "message": message}


class LongLivedAgent(ABC):
    PROTOCOL = ""
    ENVELOPE: ClassVar[Frame] = {}

    def __init__(self, invocation: Invocation, rng: random.Random, sessions: Sessions) -> None:
        self.invocation = invocation
        self.rng = rng
        self.sessions = sessions
        self.own_ids = itertools.count()  # From 0, so they meet those of the harness.
        self.asked: dict[RequestId, Turn] = {}
        self.notes: list[str] = []
        self.last_refusal: str | None = None
        self.waits_for_turns_at_end = False  # When stdin is closed.
        self._turns: dict[str, Turn] = {}  # The last of each session.

    def start(self) -> list[Op]:
        """What it does before it reads. An `Exit` among them ends it."""
        return []

    @abstractmethod
    def handlers(self) -> dict[str, Handler]: ...

    def on_notification(self, method: str, params: Frame) -> list[Reaction]:
        return []

    @abstractmethod
    def on_garbage(self) -> list[Reaction]: ...

    @abstractmethod
    def unknown_method(self, method: str) -> Refused: ...

    @abstractmethod
    def bad_params(self, mistake: str) -> Refused: ...

    def on_line(self, line: str) -> list[Reaction]:
        if not line.strip():
            return []
        try:
            message = msgspec.json.decode(line, type=_Message)
        except (ValueError, RecursionError):
            return self.on_garbage()
        params = message.params if isinstance(message.params, dict) else {}
        if message.id is None:
            return self.on_notification(message.method or "", params)
        if message.method is None:
            turn = self.asked.pop(message.id, None)
            return [Answered(turn, line)] if turn else []
        try:
            return self.on_request(message.id, message.method, params)
        except msgspec.ValidationError as mistake:
            return self._refuse(message, self.bad_params(str(mistake)))
        except Refused as refused:
            return self._refuse(message, refused)

    def on_request(self, request_id: RequestId, method: str, params: Frame) -> list[Reaction]:
        if handler := self.handlers().get(method):
            return handler(request_id, params)
        self.notes.append(f"The stub of {self.invocation.agent} refused the method {method!r}, which it does not know.")
        raise self.unknown_method(method)

    def _refuse(self, request: "_Message", refused: Refused) -> list[Reaction]:
        self.last_refusal = f"{request.method}: {refused.error['message']}"
        return [self.message(id=request.id, error=refused.error)]

    def on_end_of_input(self) -> list[Op]:
        """It exits 0, even in the middle of a turn."""
        is_busy = any(not turn.is_over for turn in self._turns.values())
        return [] if is_busy and self.waits_for_turns_at_end else [Exit(0)]

    def message(self, said: str | None = None, **fields: object) -> Send:
        return frame({**self.ENVELOPE, **fields}, said)

    def reply(self, request_id: RequestId, **result: object) -> Send:
        return self.message(id=request_id, result=result)

    def new_session(self) -> str:
        name = new_id(self.rng)
        self.sessions[name] = Session()
        return name

    def begin(self, turn: Turn, prompt: str) -> Start:
        self._turns[turn.session] = turn
        return Start(turn, prompt)

    def running_turn(self, session: object) -> Turn | None:
        turn = self._turns.get(str(session))
        return turn if turn and not turn.is_over else None


class _Message(msgspec.Struct):
    id: RequestId | None = None
    method: str | None = None
    params: Any = None


def text_of(blocks: list[Frame]) -> str:
    """Of a prompt's blocks, in either protocol."""
    embedded = [block.get("resource") if block.get("type") == "resource" else block for block in blocks]
    return "\n".join(str(block["text"]) for block in embedded if isinstance(block, dict) and "text" in block)
