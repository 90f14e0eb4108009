"""Turns the entries of Claude Code's session log into the frames that `claude -p` prints for them."""

from typing import Any

from canary.agents.persona import Frame
from canary.agents.recording import StepTable
from canary.agents.session_logs.claude_entries import Entry, entries_by_prompt
from canary.agents.session_logs.rows import JsonLines
from canary.agents.session_logs.turn import STUB_OPENS, LoggedTurn

_TOKEN_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
_RETRY_CAUSES = {401: "authentication_failed", 429: "rate_limit", 529: "overloaded"}
_FINAL_STOP_REASONS = ("end_turn", "stop_sequence", "refusal")


def claude_turns(log: JsonLines, subagent_logs: list[JsonLines]) -> list[LoggedTurn]:
    turns = entries_by_prompt(log, subagent_logs)
    return [_turn(entries, is_torn=log.is_torn and entries is turns[-1]) for entries in turns]


def _turn(entries: list[Entry], is_torn: bool) -> LoggedTurn:
    own = [entry for entry in entries if not entry.is_sidechain]
    messages = [entry for entry in own if entry.type in ("user", "assistant") and not entry.is_from_cli]
    last = messages[-1]
    ending = _ending(last, is_torn)
    if ending:  # What follows, such as a compaction that the user asked for, was no part of this call.
        entries = entries[: entries.index(last) + 1]
    frames = _frames(entries)
    if not last.is_api_error_message and (limit := _limit_reached(own, has_ended=bool(ending))):
        # Only the stub's own ending has the words for it in each format.
        return LoggedTurn([STUB_OPENS, *_steps(frames, last), {"fail": limit}], succeeded=False)
    frames = [_init(own), *frames]
    if not ending:
        return LoggedTurn(_steps(frames, last), succeeded=None)
    return LoggedTurn(_steps([*frames, {**_result(own, last), **ending}], last), succeeded=not ending["is_error"])


def _steps(frames: list[Frame], last: Entry) -> list[StepTable]:
    return [{"frame": {**frame, "session_id": last.session_id}} for frame in frames]


def _ending(last: Entry, is_torn: bool) -> Frame | None:
    """The log has no result, so the last message has to tell how the turn ended."""
    if last.is_api_error_message:
        reason = "prompt_too_long" if last.text.startswith("Prompt is too long") else "api_error"
        return {"subtype": "success", "is_error": True, "terminal_reason": reason, "result": last.text}
    if last.is_interruption:
        reason = "aborted_tools" if "for tool use" in last.text else "aborted_streaming"
        failure = {"subtype": "error_during_execution", "is_error": True, "terminal_reason": reason}
        return {**failure, "errors": [last.text], "result": "Execution error"}
    if _is_final_reply(last, is_torn):
        return {"subtype": "success", "is_error": False, "terminal_reason": "completed", "result": last.text}
    return None


def _is_final_reply(last: Entry, is_torn: bool) -> bool:
    if last.type != "assistant" or last.blocks("tool_use") or last.is_aborted_mid_stream:
        return False
    if last.message.stop_reason is None:  # Older versions log none. A torn line shows that more was coming.
        return bool(last.text) and not is_torn
    return last.message.stop_reason in _FINAL_STOP_REASONS and bool(last.text or not is_torn)


def _limit_reached(own: list[Entry], has_ended: bool) -> str | None:
    attachments = [entry.attachment for entry in own if entry.attachment]
    if any(attachment.type == "max_turns_reached" for attachment in attachments):
        return "max-turns"
    budgets = [attachment.total for attachment in attachments if attachment.total is not None]
    if budgets and not has_ended and _cost(own) >= budgets[-1]:
        return "max-budget"
    return None


def _cost(own: list[Entry]) -> float:
    return next((entry.total_cost_usd for entry in own if entry.type == "cost-state"), 0)


def _init(own: list[Entry]) -> Frame:
    models = (entry.message.model for entry in own if not entry.is_api_error_message)
    return {
        "type": "system",
        "subtype": "init",
        "cwd": own[0].cwd,
        "tools": sorted({str(call.get("name")) for entry in own for call in entry.blocks("tool_use")}),
        "mcp_servers": [],
        "model": next(filter(None, models), "unknown"),
        "permissionMode": own[0].permission_mode,
        "claude_code_version": own[0].version,
    }


def _result(own: list[Entry], last: Entry) -> Frame:
    # Each block of a reply is an entry of its own, and repeats the reply's usage.
    replies = {entry.message.id or entry.uuid: entry.message for entry in own if entry.type == "assistant"}
    usages = [reply.usage or {} for reply in replies.values()]
    return {
        "type": "result",
        "duration_ms": 1,
        "duration_api_ms": 1,
        "num_turns": max(1, len(replies)),
        "stop_reason": last.message.stop_reason,
        "api_error_status": last.api_error_status,
        "total_cost_usd": _cost(own),
        "usage": {name: sum(usage[name] for usage in usages if type(usage.get(name)) is int) for name in _TOKEN_COUNTS},
        "permission_denials": list(_denials(own).values()),
    }


def _denials(entries: list[Entry]) -> dict[str, Frame]:
    denied = {call_id for entry in entries for call_id in entry.denied_call_ids}
    calls = {str(call.get("id")): call for entry in entries for call in entry.blocks("tool_use")}
    return {
        call_id: {"tool_name": call.get("name"), "tool_use_id": call_id, "tool_input": call.get("input")}
        for call_id, call in calls.items()
        if call_id in denied
    }


def _frames(entries: list[Entry]) -> list[Frame]:
    frames: list[Frame] = []
    subagents, denials = _Subagents(), _denials(entries)
    for entry in entries:
        if entry.is_sidechain:
            frames += subagents.frames(entry)
        elif entry.subtype == "api_error":
            frames.append(_retry(entry))
        elif entry.subtype == "compact_boundary":
            frames.append(_compaction(entry))
        elif entry.type in ("user", "assistant") and not entry.is_prompt:
            frames += [_denial(entry, denials[call_id]) for call_id in entry.denied_call_ids if call_id in denials]
            frames.append(_message(entry, entry.blocks(), parent=None))
        subagents.calls += entry.subagent_calls
    return frames


class _Subagents:
    """Knows which tool call started each side chain of a turn."""

    def __init__(self) -> None:
        self.calls: list[Frame] = []
        self._call_by_id: dict[str, Frame] = {}  # By a subagent's id, and by the id of each of its entries.

    def frames(self, entry: Entry) -> list[Frame]:
        if not self.calls or entry.type not in ("user", "assistant") or entry.is_from_cli:
            return []
        call, blocks = self._call_of(entry), entry.blocks()
        self._call_by_id |= dict.fromkeys(filter(None, (entry.agent_id, entry.uuid)), call)
        if entry.type == "assistant" and not call["input"].get("run_in_background"):
            blocks = entry.blocks("tool_use")  # Its words come back only as the tool's result.
        return [_message(entry, blocks, parent=call.get("id"))] if blocks else []

    def _call_of(self, entry: Entry) -> Frame:
        if known := self._call_by_id.get(entry.agent_id or entry.parent_uuid or ""):
            return known
        return next(
            (call for call in reversed(self.calls) if call["input"].get("prompt") == entry.text), self.calls[-1]
        )


def _message(entry: Entry, blocks: list[dict[str, Any]], parent: object) -> Frame:
    message: Frame = {"role": entry.type, "content": blocks}
    frame: Frame = {"type": entry.type, "message": message, "parent_tool_use_id": parent, "uuid": entry.uuid}
    if entry.type == "assistant":
        # A model's reply is printed block by block, before its stop reason is known.
        stop_reason = entry.message.stop_reason if entry.is_api_error_message else None
        message.update(id=entry.message.id, type="message", model=entry.message.model or "unknown")
        message.update(stop_reason=stop_reason, usage=entry.message.usage or dict.fromkeys(_TOKEN_COUNTS, 0))
    if entry.is_api_error_message:
        frame.update(error=entry.error or "unknown", is_api_error_message=True)
    if entry.api_error_status:
        frame["api_error_status"] = entry.api_error_status
    if entry.tool_use_result is not None:
        frame["tool_use_result"] = entry.tool_use_result
    if entry.is_aborted_mid_stream:
        frame["aborted"] = True
    if entry.is_from_cli:
        frame["isSynthetic"] = True
    return frame


def _denial(entry: Entry, denial: Frame) -> Frame:
    call = {"tool_name": denial["tool_name"], "tool_use_id": denial["tool_use_id"]}
    message = entry.blocks("tool_result")[0].get("content")
    return {"type": "system", "subtype": "permission_denied", **call, "message": message}


def _retry(entry: Entry) -> Frame:
    status = entry.error.get("status") if isinstance(entry.error, dict) else None
    return {
        "type": "system",
        "subtype": "api_retry",
        "attempt": entry.retry_attempt,
        "max_retries": entry.max_retries,
        "retry_delay_ms": round(entry.retry_in_ms),
        "error_status": status,
        "error": _RETRY_CAUSES.get(status, "server_error") if isinstance(status, int) else "unknown",
    }


def _compaction(entry: Entry) -> Frame:
    logged = entry.compact_metadata or {}
    metadata = {"trigger": logged.get("trigger"), "pre_tokens": logged.get("preTokens")}
    return {"type": "system", "subtype": "compact_boundary", "compact_metadata": metadata}
