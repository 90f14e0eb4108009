"""Reads Claude Code's session log: which entries matter, in which order, and to which prompt each belongs."""

from typing import Any

from msgspec import Struct, field

from canary.agents.session_logs.rows import JsonLines, Row, Typed

_NO_MODEL = "<synthetic>"
_SUBAGENT_TOOLS = ("Task", "Agent")
_SYSTEM_SUBTYPES = ("api_error", "compact_boundary")
_LOCAL_COMMANDS = ("<command-name>", "<command-message>", "<local-command-", "<bash-")


class Message(Struct, frozen=True):
    content: str | list[dict[str, Any]]
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None


class Attachment(Struct):
    type: str = ""
    total: float | None = None  # Of a budget, in dollars.


class Entry(Struct, rename="camel"):
    type: str
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str = ""
    agent_id: str | None = None
    timestamp: str = ""
    cwd: str = ""
    version: str = ""
    permission_mode: str = "default"
    message: Message = Message("")
    attachment: Attachment | None = None
    is_sidechain: bool = False
    is_meta: bool = False
    is_compact_summary: bool = False
    is_api_error_message: bool = False
    is_aborted_mid_stream: bool = False
    api_error_status: int | None = None
    error: Any = None
    tool_use_result: Any = None
    tool_denial_kind: str | None = None
    tool_call_ended: str | None = None
    compact_metadata: dict[str, Any] | None = None
    retry_attempt: int = 1
    max_retries: int = 1
    retry_in_ms: float = 0
    total_cost_usd: float = field(default=0, name="totalCostUSD")  # Of the session so far.

    def blocks(self, kind: str | None = None) -> list[dict[str, Any]]:
        content = self.message.content
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        return [block for block in blocks if kind in (None, block.get("type"))]

    @property
    def text(self) -> str:
        return "\n".join(str(block.get("text", "")) for block in self.blocks("text"))

    @property
    def is_interruption(self) -> bool:
        return self.type == "user" and self.text.startswith("[Request interrupted by user")

    @property
    def is_from_cli(self) -> bool:
        """A user's message that the CLI wrote itself."""
        return self.type == "user" and (self.is_meta or self.is_compact_summary)

    @property
    def is_prompt(self) -> bool:
        if self.type != "user" or self.is_sidechain or self.blocks("tool_result"):
            return False
        return not (self.is_from_cli or self.is_interruption)

    @property
    def denied_call_ids(self) -> list[str]:
        """A call that was interrupted is logged as a denial too, but says how it ended."""
        if not self.tool_denial_kind or self.tool_call_ended:
            return []
        return [str(result.get("tool_use_id")) for result in self.blocks("tool_result")]

    @property
    def subagent_calls(self) -> list[dict[str, Any]]:
        calls = [call for call in self.blocks("tool_use") if call.get("name") in _SUBAGENT_TOOLS]
        return [call for call in calls if isinstance(call.get("input"), dict)]


class _WithMessage(Struct):
    message: Message


def is_claude_log(lines: JsonLines) -> bool:
    """What the CLI prints has `session_id`, and no `parentUuid`."""
    messages = (row.fields for row in lines.rows if row.fields.get("type") in ("user", "assistant"))
    return any("parentUuid" in fields or "sessionId" in fields for fields in messages)


def entries_by_prompt(log: JsonLines, subagent_logs: list[JsonLines]) -> list[list[Entry]]:
    entries = _entries(log)
    if all(entry.is_sidechain for entry in entries):  # A subagent's own log was named.
        for entry in entries:
            entry.is_sidechain = False
    turns: list[list[Entry]] = [[]]
    for entry in _with_subagents(entries, [_entries(lines) for lines in subagent_logs]):
        if entry.is_prompt:
            turns.append([])
        turns[-1].append(entry)
    return [turn for turn in turns if _went_to_the_model(turn)]


def _went_to_the_model(turn: list[Entry]) -> bool:
    if any(entry.type == "assistant" and not entry.is_sidechain for entry in turn):
        return True
    return bool(turn) and turn[0].is_prompt and not turn[0].text.startswith(_LOCAL_COMMANDS)


def _entries(log: JsonLines) -> list[Entry]:
    log.require_whole()
    entries = [_entry(row) for row in _parents_first(log.rows) if _matters(row)]
    return [entry for entry in entries if not _was_never_printed(entry)]


def _matters(row: Row) -> bool:
    """Each version adds kinds of bookkeeping, none of which is printed."""
    kind = row.read(Typed).type
    if kind == "system":
        return row.fields.get("subtype") in _SYSTEM_SUBTYPES
    if kind == "attachment":
        attachment = row.fields.get("attachment")
        return isinstance(attachment, dict) and attachment.get("type") in ("max_turns_reached", "budget_usd")
    return kind in ("user", "assistant", "cost-state")


def _entry(row: Row) -> Entry:
    entry = row.read(Entry)
    if entry.type in ("user", "assistant"):
        row.read(_WithMessage)
    return entry


def _was_never_printed(entry: Entry) -> bool:
    if entry.type == "user" and entry.text.startswith("<task-notification>"):
        return True  # Background work woke the agent, within the same call.
    # On resuming, the CLI closes a turn that was left open with a made-up tool result and a made-up reply.
    if entry.tool_call_ended == "end_unknown":
        return True
    is_made_up = entry.message.model == _NO_MODEL and not entry.is_api_error_message
    return is_made_up and entry.text == "No response requested."


def _parents_first(rows: list[Row]) -> list[Row]:
    """Some versions write a line before the one that it follows, and some write a line twice."""
    unplaced = {str(row.fields["uuid"]): row for row in reversed(rows) if row.fields.get("uuid")}
    ordered = []
    for row in rows:
        if not row.fields.get("uuid"):
            ordered.append(row)
            continue
        ancestors, uuid = [], str(row.fields["uuid"])
        while uuid in unplaced:
            ancestors.append(unplaced.pop(uuid))
            uuid = str(ancestors[-1].fields.get("parentUuid"))
        ordered += reversed(ancestors)
    return ordered


def _with_subagents(entries: list[Entry], chains: list[list[Entry]]) -> list[Entry]:
    """Each subagent's entries go after the call that gave it its prompt."""
    unplaced = sorted((chain for chain in chains if chain), key=lambda chain: chain[0].timestamp)
    merged, rest = [], entries[::-1]
    while rest:
        merged.append(rest.pop())
        for call in merged[-1].subagent_calls:
            if chain := next((chain for chain in unplaced if chain[0].text == call["input"].get("prompt")), None):
                unplaced.remove(chain)
                rest += reversed(chain)
    return merged
