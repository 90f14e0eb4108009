"""`runplan.toml`: who sits in which seat, the fix ladder, time limits and money."""

import re
import tomllib
from typing import Annotated, Literal

import msgspec

from canary.runplan.core.errors import RunplanError, nearest
from canary.runplan.core.inputs.reading import convert, decode

SETTINGS_FILE = "runplan.toml"
DEFAULT_BINDING = "default"

_STALLS_BEFORE_STOP = 10  # A person who sees the warning of a stall has time to look into it.
_SILENCE_S_MIN = 15.0  # However short `stall_s` is, a healthy agent may think for some seconds.

# tomllib takes time that grows with the square of a dotted key's length.
_DEEP_KEY = re.compile(r"""(?<![\w-])(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){100}""")

Preset = Literal["claude", "codex"]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Binding(msgspec.Struct, frozen=True):
    """One way to fill a seat. Without `agent`, the plan's preset is used."""

    agent: Preset | None = None
    model: str | None = None
    args: list[str] = []
    fallback: str | None = None


class Server(msgspec.Struct, frozen=True):
    """An MCP server on stdio. `env` names the variables that it needs, so that no credential is in the file."""

    command: Annotated[list[str], msgspec.Meta(min_length=1)]
    env: list[str] = []
    seats: list[str] | None = None


class Money(msgspec.Struct, frozen=True):
    """Spending approval. It is on only where `runplan.toml` has this table."""

    balance_usd: Amount
    ceiling_usd: Positive
    floor_usd: Amount = 0.0
    expiry_s: Positive = 3600.0


class Settings(msgspec.Struct, frozen=True):
    version: Literal[1, 2] = 1
    jobs: Annotated[int, msgspec.Meta(ge=1, le=256)] = 4
    stall_s: Positive = 120.0
    silence_s: Positive | None = None
    timeout_s: Positive = 3600.0
    linger_s: Positive = 5.0
    setup: list[str] | str = []
    checks: list[str] | str = []
    review: bool = True
    ladder: list[Literal["retry", "rebind"]] = msgspec.field(default_factory=lambda: ["retry", "rebind"])
    backoff_s: list[Positive] = msgspec.field(default_factory=lambda: [1.0, 3.0, 9.0, 27.0])
    bindings: dict[str, Binding] = {}
    seats: dict[str, str | dict[str, str]] = {}
    budget_usd: Positive | None = None
    money: Money | None = None
    live_window: bool = False
    secrets: list[str] = []
    mcp: dict[Annotated[str, msgspec.Meta(pattern="^[A-Za-z0-9_-]{1,64}$")], Server] = {}

    @property
    def silence_limit_s(self) -> float:
        """How long an agent may be silent before it is stopped: well after the stall was announced."""
        return self.silence_s or max(_STALLS_BEFORE_STOP * self.stall_s, _SILENCE_S_MIN)

    @property
    def secret_names(self) -> list[str]:
        """What a server is given is taken for a credential, unless it is named like a place."""
        given = (name for server in self.mcp.values() for name in server.env)
        return [*self.secrets, *(name for name in given if not re.search("(^|_)(FILE|PATH|DIR|HOME)$", name))]

    def binding_for(self, seat: str, tier: str | None) -> str:
        entry = self.seats.get(seat, DEFAULT_BINDING)
        return entry if isinstance(entry, str) else entry.get(tier or "", entry.get("default", DEFAULT_BINDING))

    def binding(self, name: str) -> Binding:
        return self.bindings.get(name) or Binding()


def parse_settings(data: bytes, name: str) -> Settings:
    text = decode(data, name)
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError("a key is nested too deeply")
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        hint = "; the file holds a no-break space or a curly quote" if set(text) & set("\xa0“”‘’") else ""
        raise RunplanError(f"{name}: not TOML: {error}{hint}", "Correct the syntax there.") from None
    settings = convert(table, Settings, name)
    known = {DEFAULT_BINDING, *settings.bindings}
    wanted = [(f"bindings.{key}.fallback", value.fallback) for key, value in settings.bindings.items()]
    for seat, entry in settings.seats.items():
        named = [entry] if isinstance(entry, str) else entry.values()
        wanted += [(f"seats.{seat}", binding) for binding in named]
    for key, binding in wanted:
        if binding is not None and binding not in known:
            raise RunplanError(f"{name}: {key} names {binding!r}, which is no binding", nearest(binding, known))
    return settings
