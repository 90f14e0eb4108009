"""An agent on version 1 of the Agent Client Protocol: its sessions, and the requests between turns."""

import random

import msgspec

from canary.agents.long_lived.acp_makers import CLAUDE, INTERNAL_ERROR, Maker
from canary.agents.long_lived.acp_turn import AcpTurn, OpenSession, update
from canary.agents.long_lived.agent import Cancel, Handler, LongLivedAgent, Reaction, Refused, RequestId, text_of
from canary.agents.ops import Invocation, Op, ServerCommand
from canary.agents.persona import Answer, Frame, Sessions

_PARSE_ERROR, _NO_SUCH_METHOD, _BAD_PARAMS = -32700, -32601, -32602


class _Variable(msgspec.Struct):
    name: str
    value: str


class _Server(msgspec.Struct):
    name: str
    command: str | None = None  # None for a server over HTTP.
    args: list[str] = []
    env: list[_Variable] = []


class _Opening(msgspec.Struct, rename="camel"):
    cwd: str
    mcp_servers: list[_Server]


class _Prompt(msgspec.Struct, rename="camel"):
    session_id: str
    prompt: list[Frame]


class AcpAgent(LongLivedAgent):
    PROTOCOL = "acp"
    ENVELOPE = {"jsonrpc": "2.0"}  # noqa: RUF012

    def __init__(self, invocation: Invocation, rng: random.Random, sessions: Sessions, maker: Maker) -> None:
        super().__init__(invocation, rng, sessions)
        self.waits_for_turns_at_end = maker.works_on_without_stdin
        self._maker = maker
        self._open: dict[str, OpenSession] = {}

    def start(self) -> list[Op]:
        asks_for_version = {"--version", "-v", "-V", "--help", "-h"}.intersection(self.invocation.argv)
        return Answer(self._maker.version).ops() if asks_for_version else []

    def handlers(self) -> dict[str, Handler]:
        return {
            "initialize": self._initialize,
            "authenticate": lambda request_id, _: [self.reply(request_id)],
            "session/new": self._new,
            "session/load": self._load,
            "session/resume": self._resume,
            "session/prompt": self._prompt,
            "session/set_mode": self._set_mode,
            "session/set_model": self._set_model,
            "session/set_config_option": self._set_option,
            "session/close": self._close,
        }

    def on_notification(self, method: str, params: Frame) -> list[Reaction]:
        turn = self.running_turn(params.get("sessionId"))
        return [Cancel(turn)] if turn and method == "session/cancel" else []

    def on_garbage(self) -> list[Reaction]:
        error = {"code": _PARSE_ERROR, "message": "Parse error"}
        return [self.message(id=None, error=error)] if self._maker is CLAUDE else []

    def unknown_method(self, method: str) -> Refused:
        return Refused(_NO_SUCH_METHOD, f'"Method not found": {method}')

    def bad_params(self, mistake: str) -> Refused:
        return Refused(_BAD_PARAMS, f"Invalid params: {mistake}")

    def _initialize(self, request_id: RequestId, _: Frame) -> list[Reaction]:
        can = {
            "loadSession": True,
            "promptCapabilities": {"image": True, "embeddedContext": True},
            "mcpCapabilities": {"http": True, "sse": True},
            "sessionCapabilities": {"close": {}, "resume": {}},
        }
        info = {"name": self._maker.name, "version": self._maker.version}
        return [self.reply(request_id, protocolVersion=1, agentCapabilities=can, agentInfo=info, authMethods=[])]

    def _new(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        session = self._opened(params)
        name = self.new_session()
        self._open[name] = session
        # As with the real ones, an update comes outside any turn.
        commands = update(self, name, "available_commands_update", availableCommands=[])
        return [self.reply(request_id, sessionId=name, **self._settings(session)), commands]

    def _load(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        """All that was said in the session comes again before the reply, and so does an old marker."""
        reply, name = self._resume(request_id, params), params["sessionId"]
        replayed = [
            update(self, name, f"{who}_message_chunk", content={"type": "text", "text": text})
            for who, text in self.sessions[name].messages
        ]
        return [*replayed, *reply]

    def _resume(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        name = params.get("sessionId")
        if not isinstance(name, str) or name not in self.sessions:
            raise Refused(INTERNAL_ERROR, f'Internal error: Invalid session identifier "{name}".')
        self._open[name] = self._opened({"mcpServers": [], **params})
        return [self.reply(request_id, **self._settings(self._open[name]))]

    def _opened(self, params: Frame) -> OpenSession:
        given = msgspec.convert(params, _Opening)
        if not given.cwd.startswith("/"):
            raise self.bad_params("`cwd` must be an absolute path")
        servers = {
            server.name: ServerCommand([server.command, *server.args], {one.name: one.value for one in server.env})
            for server in given.mcp_servers
            if server.command
        }
        skips_asking = {"--yolo", "-y", "yolo", "--approval-mode=yolo"}.intersection(self.invocation.argv)
        return OpenSession(given.cwd, "yolo" if skips_asking else self._maker.modes[0], servers)

    def _settings(self, session: OpenSession) -> Frame:
        modes = [{"id": mode, "name": mode} for mode in self._maker.modes]
        return {"modes": {"currentModeId": session.mode, "availableModes": modes}, **self._options(session)}

    def _options(self, session: OpenSession) -> Frame:
        def option(name: str, value: str, choices: tuple[str, ...]) -> Frame:
            listed = [{"value": choice, "name": choice} for choice in dict.fromkeys((*choices, value))]
            select = {"type": "select", "currentValue": value, "options": listed}
            return {"id": name, "name": name.title(), "category": name, **select}

        mode, model = option("mode", session.mode, self._maker.modes), option("model", session.model, ("default",))
        return {"configOptions": [mode, model]}

    def _session(self, name: object) -> OpenSession:
        if (session := self._open.get(str(name))) is None:
            raise Refused(self._maker.unknown_session_code, f"Session not found: {name}")
        return session

    def _prompt(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        given = msgspec.convert(params, _Prompt)
        turn = AcpTurn(self, request_id, given.session_id, self._session(given.session_id), self._maker)
        return [self.begin(turn, text_of(given.prompt))]

    def _set_mode(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        self._session(params.get("sessionId")).mode = str(params.get("modeId"))
        return [self.reply(request_id)]

    def _set_model(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        self._session(params.get("sessionId")).model = str(params.get("modelId"))
        return [self.reply(request_id)]

    def _set_option(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        session = self._session(params.get("sessionId"))
        if params.get("configId") == "mode":
            session.mode = str(params.get("value"))
        elif params.get("configId") == "model":
            session.model = str(params.get("value"))
        return [self.reply(request_id, **self._options(session))]

    def _close(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        self._open.pop(str(params.get("sessionId")), None)
        return [*self.on_notification("session/cancel", params), self.reply(request_id)]
