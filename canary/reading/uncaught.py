"""Knows a runtime's stack trace, and finds that of an uncaught error at the end of a screen. It judges nothing."""

import re

from canary.history import History, Line
from canary.text.plain import plain

# How Python, Go, Rust and the JVM begin a stack trace.
_HEADING = re.compile(
    r"^[\W\s]*Traceback \(most recent call last\)|^goroutine \d+ \[running\]|^thread '.*' .*panicked at"
    r"|^Exception in thread "
)
# Node.js ends with its version whatever was thrown, also an object in which a harness says that a call has failed.
_REPORT = re.compile(rf"{_HEADING.pattern}|^Node\.js v\d")
# These alone do not show that nothing caught the error: a frame of JavaScript, and the message of a panic in Go.
_ALSO_IF_CAUGHT = re.compile(r"^    at .*:\d+:\d+\)?$|^panic: ")
_STACK_FRAME = re.compile(r"[\s\u2500-\u257f]|[\w./*()]+\(.*\)$")
_LINES_AFTER_STACK_MAX = 3  # More than this, and the harness went on: it caught the error and logged it.
_MESSAGE_LINES_MAX = 30  # A stack that starts at the top frame was not caught, so its message may be long.


def is_part_of_a_stack_trace(line: str) -> bool:
    return bool(_HEADING.search(line) or _ALSO_IF_CAUGHT.search(line))


def uncaught_error(history: History, screen: list[Line]) -> Line | None:
    """The line that marks the report, if that is printed last, and is no agent's and no verify command's."""
    lines = [line for line in screen if line.text]
    start = next((index for index in reversed(range(len(lines))) if _REPORT.search(lines[index].text)), None)
    if start is None:
        return None
    rest = [line.text for line in lines[start + 1 :]]
    if any(call.started > lines[start].at for call in history.calls) or _goes_on_after_the_stack(rest):
        return None
    report = rest or [lines[start].text]
    if _is_an_agents(history, report) or _is_a_verify_commands(history, report):
        return None
    return lines[start]


def _goes_on_after_the_stack(rest: list[str]) -> bool:
    other_lines = [text for text in rest if not _STACK_FRAME.match(text)]
    from_the_top = bool(rest) and rest[0].endswith(("in <module>", "in _run_module_as_main"))
    return len(other_lines) > (_MESSAGE_LINES_MAX if from_the_top else _LINES_AFTER_STACK_MAX)


def _is_an_agents(history: History, report: list[str]) -> bool:
    first = plain(report[0]).lstrip("|>")
    return any(first in plain(end) for call in history.calls for end in call.written.stream_ends.values())


def _is_a_verify_commands(history: History, report: list[str]) -> bool:
    """Its output is not known to us, but its traceback starts in a file that it names."""
    named = {word for task in history.tasks for command in task.verify for word in re.findall(r"[\w.-]+", command)}
    place = re.search(r'File "([^"]+)"', "\n".join(report))
    if place is None:
        return False
    file = place[1].rpartition("/")[2]
    return file in named or (file == "<string>" and "-c" in named)
