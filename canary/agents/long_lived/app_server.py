"""`codex app-server`: its threads, and the requests between turns."""

import random
import time

import msgspec

from canary.agents.long_lived.agent import Cancel, Handler, LongLivedAgent, Reaction, Refused, RequestId, text_of
from canary.agents.long_lived.app_server_turn import AppServerTurn, OpenThread, token_usage
from canary.agents.ops import STDERR, Invocation, Op, Send
from canary.agents.persona import Answer, Frame, Sessions, new_id
from canary.agents.personas.codex_start import VERSION

_INVALID_REQUEST = -32600  # It has no other code.
_MODEL = "gpt-stub"
_POLICIES = ("untrusted", "on-request", "granular", "never")
_SANDBOXES = {"read-only": "readOnly", "workspace-write": "workspaceWrite", "danger-full-access": "dangerFullAccess"}
_NOTHING_LISTED: Frame = {"data": [], "nextCursor": None}
_MODEL_LISTED = {
    **dict.fromkeys(("id", "model", "displayName", "description"), _MODEL),
    "defaultReasoningEffort": "medium",
    "supportedReasoningEfforts": [{"reasoningEffort": "medium", "description": "Medium"}],
    "hidden": False,
    "isDefault": True,
}
# The requests that change nothing in a case, and their results.
_FIXED_RESULTS: dict[str, Frame] = {
    "account/read": {"account": {"type": "apiKey"}, "requiresOpenaiAuth": False},
    "account/login/start": {"type": "apiKey"},
    "account/rateLimits/read": {"rateLimits": {"limitId": "codex", "primary": None, "secondary": None}},
    "model/list": {"data": [_MODEL_LISTED], "nextCursor": None},
    "config/read": {"config": {}, "origins": {}},
    "configRequirements/read": {"requirements": None},
    "thread/unsubscribe": {"status": "unsubscribed"},
    "thread/archive": {},
    "thread/name/set": {},
    "thread/list": _NOTHING_LISTED,
    "thread/loaded/list": _NOTHING_LISTED,
    "skills/list": {"data": []},
    "collaborationMode/list": {"data": []},
    "mcpServerStatus/list": _NOTHING_LISTED,
    "experimentalFeature/list": _NOTHING_LISTED,
}


class _Settings(msgspec.Struct, rename="camel"):
    cwd: str | None = None
    model: str | None = None
    approval_policy: str | Frame | None = None
    sandbox: str | None = None


class _OfThread(msgspec.Struct, rename="camel"):
    thread_id: str


class _Prompt(_OfThread, rename="camel"):
    input: list[Frame]
    output_schema: Frame | None = None


class AppServer(LongLivedAgent):
    PROTOCOL = "app-server"

    def __init__(self, invocation: Invocation, rng: random.Random, sessions: Sessions) -> None:
        super().__init__(invocation, rng, sessions)
        self._is_initialized = False
        self._open: dict[str, OpenThread] = {}

    def start(self) -> list[Op]:
        if any("://" in word and word.partition("://")[0].endswith(("ws", "unix")) for word in self.invocation.argv):
            return Answer(stderr="error: this stub serves on stdio only", code=2).ops()
        return []

    def handlers(self) -> dict[str, Handler]:
        return {
            "initialize": self._initialize,
            "thread/start": self._start_thread,
            "thread/fork": self._start_thread,
            "thread/resume": self._resume_thread,
            "thread/read": self._read_thread,
            "turn/start": self._start_turn,
            "turn/steer": self._steer,
            "turn/interrupt": self._interrupt,
        }

    def on_request(self, request_id: RequestId, method: str, params: Frame) -> list[Reaction]:
        if not self._is_initialized and method != "initialize":
            raise Refused(_INVALID_REQUEST, "Not initialized")
        if method in _FIXED_RESULTS:
            return [self.reply(request_id, **_FIXED_RESULTS[method])]
        return super().on_request(request_id, method, params)

    def on_garbage(self) -> list[Reaction]:
        return [Send(STDERR, "ERROR codex_app_server: Failed to deserialize JSONRPCMessage\n")]

    def unknown_method(self, method: str) -> Refused:
        return Refused(_INVALID_REQUEST, f"Invalid request: unknown variant `{method}`, expected one of `initialize`")

    def bad_params(self, mistake: str) -> Refused:
        return Refused(_INVALID_REQUEST, f"Invalid request: {mistake}")

    def _initialize(self, request_id: RequestId, _: Frame) -> list[Reaction]:
        if self._is_initialized:
            raise Refused(_INVALID_REQUEST, "Already initialized")
        self._is_initialized = True
        home = f"{self.invocation.env.get('HOME', '')}/.codex"
        platform = {"platformFamily": "unix", "platformOs": "linux"}
        # As with the real one, a notification comes that nobody asked for.
        warning = self.message(method="configWarning", params={"summary": "No config file was found.", "details": None})
        return [self.reply(request_id, userAgent=f"codex/{VERSION}", codexHome=home, **platform), warning]

    def _start_thread(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        thread = self._with_settings(OpenThread(self.invocation.cwd, _MODEL), params)
        name = self.new_session()
        self._open[name] = thread
        started = self.message(method="thread/started", params={"thread": self._described(name)})
        return [self._reply_with_thread(request_id, name), started]

    def _resume_thread(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        """The figures of the last turn come again."""
        name = msgspec.convert(params, _OfThread).thread_id
        if name not in self.sessions:
            raise Refused(_INVALID_REQUEST, f"no rollout found for thread id {name}")
        self._open[name] = self._with_settings(OpenThread(self.invocation.cwd, _MODEL), params)
        reactions: list[Reaction] = [self._reply_with_thread(request_id, name)]
        if self.sessions[name].requests:
            reactions.append(token_usage(self, name, new_id(self.rng)))
        return reactions

    def _read_thread(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        return [self.reply(request_id, thread=self._described(self._name_in(params)))]

    def _start_turn(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        given = msgspec.convert(params, _Prompt)
        thread = self._with_settings(self._open[self._name_in(params)], params)
        turn = AppServerTurn(self, request_id, given.thread_id, thread)
        turn.schema = given.output_schema
        # This is not the outcome, which comes with `turn/completed`.
        return [self.reply(request_id, turn=turn.described("inProgress")), self.begin(turn, text_of(given.input))]

    def _steer(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        return [self.reply(request_id, turnId=self._active_turn(params, "steer").id)]

    def _interrupt(self, request_id: RequestId, params: Frame) -> list[Reaction]:
        return [self.reply(request_id), Cancel(self._active_turn(params, "interrupt"))]

    def _active_turn(self, params: Frame, verb: str) -> AppServerTurn:
        turn = self.running_turn(self._name_in(params))
        if not isinstance(turn, AppServerTurn):
            raise Refused(_INVALID_REQUEST, f"no active turn to {verb}")
        return turn

    def _name_in(self, params: Frame) -> str:
        name = msgspec.convert(params, _OfThread).thread_id
        if name not in self._open:
            raise Refused(_INVALID_REQUEST, f"thread not found: {name}")
        return name

    def _with_settings(self, thread: OpenThread, params: Frame) -> OpenThread:
        given = msgspec.convert(params, _Settings)
        policy = next(iter(given.approval_policy), "") if isinstance(given.approval_policy, dict) else None
        for value, choices in ((policy or given.approval_policy, _POLICIES), (given.sandbox, tuple(_SANDBOXES))):
            if value and value not in choices:
                expected = ", ".join(f"`{choice}`" for choice in choices)
                raise self.bad_params(f"unknown variant `{value}`, expected one of {expected}")
        thread.cwd, thread.model = given.cwd or thread.cwd, given.model or thread.model
        thread.approval_policy = given.approval_policy or thread.approval_policy
        thread.sandbox = given.sandbox or thread.sandbox
        return thread

    def _reply_with_thread(self, request_id: RequestId, name: str) -> Send:
        thread = self._open[name]
        return self.reply(
            request_id,
            thread=self._described(name),
            model=thread.model,
            modelProvider="stub",
            cwd=thread.cwd,
            approvalPolicy=thread.approval_policy,
            approvalsReviewer="user",
            sandbox={"type": _SANDBOXES[thread.sandbox]},
        )

    def _described(self, name: str) -> Frame:
        now = int(time.time())
        return {
            "id": name,
            "sessionId": name,
            "preview": "",
            "ephemeral": False,
            "projectId": None,
            "modelProvider": "stub",
            "createdAt": now,
            "updatedAt": now,
            "status": {"type": "idle"},
            "cwd": self._open[name].cwd,
            "cliVersion": VERSION,
            "source": "vscode",
            "turns": [],
        }
