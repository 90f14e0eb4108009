"""Turns a Codex rollout file into the steps that print what `codex exec` printed for each prompt."""

from collections.abc import Callable

from msgspec import Struct

from canary.agents.persona import Frame
from canary.agents.recording import StepTable
from canary.agents.session_logs.codex_items import Payload, as_started, called_item, logged_item
from canary.agents.session_logs.rows import JsonLines, Typed
from canary.agents.session_logs.turn import STUB_OPENS, LoggedTurn
from canary.spec.step_rules import PLACEHOLDER

_STARTS = ("task_started", "turn_started")
_COMPLETIONS = ("task_complete", "turn_complete")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_ANSWERS = ("function_call_output", "custom_tool_call_output")
_MESSAGES = ("AgentMessage", "agent_message")
# Each version adds kinds of bookkeeping, none of which is printed. These are the kinds that we read.
_READ = (
    *(*_STARTS, *_COMPLETIONS, *_CALLS, *_ANSWERS),
    *("turn_aborted", "error", "stream_error", "token_count", "item_completed", "message", "user_message"),
    *("agent_message", "agent_reasoning", "exec_command_end", "patch_apply_end"),
)
_ITEMS_READ = ("AgentMessage", "Reasoning", "CommandExecution", "FileChange", "McpToolCall", "WebSearch")
_CONTEXT_STARTS = ("<", "# AGENTS.md")  # The CLI gives the model its context as messages of the user's.
_TOKEN_COUNTS = ("input_tokens", "cached_input_tokens", "output_tokens", "reasoning_output_tokens")


class _Kind(Struct):
    type: str
    item: Typed | None = None


class _LineOfAnyKind(Struct):
    payload: _Kind


class _Line(Struct):
    payload: Payload


def is_codex_rollout(lines: JsonLines) -> bool:
    kinds = ("session_meta", "event_msg", "response_item")
    return any(row.fields.get("type") in kinds and "payload" in row.fields for row in lines.rows)


def codex_turns(log: JsonLines) -> list[LoggedTurn]:
    events = _events(log)
    begins_turn = _how_turns_begin(events)
    groups: list[list[Payload]] = [[]]
    for event in events:
        if begins_turn(event):
            groups.append([])
        groups[-1].append(event)
    if not _items(groups[0]):  # It has some only if the start of the file was cut off.
        del groups[0]
    return [_turn(group, is_torn=log.is_torn and group is groups[-1]) for group in groups]


def _events(log: JsonLines) -> list[Payload]:
    log.require_whole()
    events = []
    for row in log.rows:
        if row.read(Typed).type not in ("event_msg", "response_item"):
            continue
        kind = row.read(_LineOfAnyKind).payload
        if kind.type in _READ and (kind.item is None or kind.item.type in _ITEMS_READ):
            event = row.read(_Line).payload
            events.append(event.item or event)
    return events


def _how_turns_begin(events: list[Payload]) -> Callable[[Payload], bool]:
    """Older versions log no start of a turn, but only the prompt."""
    kinds = {event.type for event in events}
    if kinds.intersection(_STARTS):
        return lambda event: event.type in _STARTS
    if "user_message" in kinds:
        return lambda event: event.type == "user_message"
    return lambda event: event.role == "user" and not event.words.startswith(_CONTEXT_STARTS)


def _turn(events: list[Payload], is_torn: bool) -> LoggedTurn:
    ends = [number for number, event in enumerate(events) if event.type in (*_COMPLETIONS, "turn_aborted")]
    events = events[: ends[0] + 1] if ends else events
    items = _items(events)
    steps = [step for number, item in enumerate(items) for step in _item_steps(item, number)]
    if error := _error(events):
        frames: list[Frame] = [
            {"type": "error", "message": error},
            {"type": "turn.failed", "error": {"message": error}},
        ]
        return LoggedTurn(
            [STUB_OPENS, *steps, *_step_or_frames({"result": "error", "text": error}, frames)], succeeded=False
        )
    if not _has_completed(events, items, is_torn):
        return LoggedTurn([STUB_OPENS, *steps], succeeded=None)
    usage = _usage(events)
    completed = {"type": "turn.completed", "usage": {name: usage.get(name, 0) for name in _TOKEN_COUNTS}}
    return LoggedTurn([STUB_OPENS, *steps, {"frame": completed}], succeeded=True)


def _error(events: list[Payload]) -> str | None:
    for event in reversed(events):
        if event.type in _COMPLETIONS and event.error:
            return str(event.error.get("message") if isinstance(event.error, dict) else event.error)
        if event.type == "error":
            return event.words
        if event.type in _MESSAGES or event.role == "assistant":
            break  # It got over any error before this.
    return None


def _has_completed(events: list[Payload], items: list[Frame], is_torn: bool) -> bool:
    if events[-1].type in _COMPLETIONS:
        # Some versions log a failed turn as complete, and leave out the error. The model has then said nothing.
        return bool(items or _usage(events))
    if events[-1].type == "turn_aborted" or events[0].type in _STARTS or is_torn:
        return False
    # Older versions log no end of a turn: it has ended if the model's last word was a message, and no call.
    acts = [event for event in events if event.type in (*_CALLS, *_MESSAGES) or event.role == "assistant"]
    return bool(acts) and acts[-1].type not in _CALLS


def _usage(events: list[Payload]) -> Frame:
    totals = (event.info.get("total_token_usage") for event in reversed(events) if event.info)
    return next((total for total in totals if isinstance(total, dict)), {})


def _items(events: list[Payload]) -> list[Frame]:
    """Much is logged twice: as an event, and as the model saw it. The event is nearer to what was printed."""
    has_message_events = any(event.type in _MESSAGES for event in events)
    logged_ids = {event.call_id or event.id for event in events if logged_item(event)} - {None}
    answers = {event.call_id: event for event in events if event.type in _ANSWERS and not _is_abort(event)}

    def item_of(event: Payload) -> Frame | None:
        if event.type in _CALLS and event.call_id not in logged_ids:
            return called_item(event, answers.get(event.call_id))
        if event.role == "assistant" and not has_message_events:
            return {"type": "agent_message", "text": event.words}
        if event.type == "stream_error":
            return {"type": "error", "message": event.words}
        return logged_item(event)

    items = [item for event in events if (item := item_of(event))]
    has_message = any(item["type"] == "agent_message" for item in items)
    if events and events[-1].last_agent_message and not has_message:
        items.append({"type": "agent_message", "text": events[-1].last_agent_message})
    return items


def _is_abort(answer: Payload) -> bool:
    return isinstance(answer.output, str) and "aborted by user" in answer.output[:60]


def _item_steps(item: Frame, number: int) -> list[StepTable]:
    if item["type"] == "error":
        return [{"frame": item}]
    item = {**item, "id": item.get("id") or f"recorded_{number}"}  # The stub's own items are `item_0` and on.
    started, completed = {"type": "item.started", "item": as_started(item)}, {"type": "item.completed", "item": item}
    if item["type"] == "agent_message":
        return _step_or_frames({"say": item["text"]}, [completed])
    if "status" not in item:
        return [{"frame": completed}]
    if item["status"] == "in_progress":
        return [{"frame": started}]
    if item.get("exit_code") == 0:
        return _step_or_frames({"tool": item["command"], "text": item["aggregated_output"]}, [started, completed])
    return [{"frame": started}, {"frame": completed}]


def _step_or_frames(step: dict[str, str], frames: list[Frame]) -> list[StepTable]:
    """The stub has plain words for a step, too. But in a step it would take `{{ name }}` for a token."""
    if any(PLACEHOLDER.search(text) for text in step.values()):
        return [{"frame": frame} for frame in frames]
    return [step]
