"""Knows a runtime's stack trace, and finds that of an uncaught error at the end of a screen. It judges nothing."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from canary.findings.place import Frame
from canary.history import History, Line
from canary.reading.own_lines import shown_lines
from canary.reading.told import Told
from canary.text.plain import plain

# How Python, Go, Rust and the JVM begin a stack trace.
_PYTHON = r"^[\W\s]*Traceback \(most recent call last\)"
_HEADING = re.compile(rf"{_PYTHON}|^goroutine \d+ \[running\]|^thread '.*' .*panicked at|^Exception in thread ")
# Node.js ends with its version whatever was thrown, also an object in which a harness says that a call has failed.
_NODE = r"^Node\.js v\d"
_REPORT = re.compile(rf"{_HEADING.pattern}|{_NODE}")
# These alone do not show that nothing caught the error: a frame of JavaScript, and the message of a panic in Go.
_ALSO_IF_CAUGHT = re.compile(r"^    at .*:\d+:\d+\)?$|^panic: ")
_STACK_FRAME = re.compile(r"[\s\u2500-\u257f]|[\w./*()]+\(.*\)$")
_ASCII_BOX = ("|", "+-")  # As the library rich draws one around a traceback, where it cannot draw lines.
_PLACE = re.compile(
    r'File "([^"]+)", line (\d{1,9})'
    r'|(?<![^\s(│])(?:file://)?([^\s():"]+\.(?:py|[cm]?[jt]sx?|go|rs)):(\d{1,9})(?::(\d{1,9}))?'
)
_ERROR = re.compile(r"^(?:Uncaught )?(?:[\w$]+\.)*(\w*(?:Error|Exception))\b")
# What JavaScript, Python, Go and the shells say of a mistake in a program, with or without a stack.
_MISTAKE = re.compile(
    r"is not a function\b|Cannot read propert(?:y|ies) |is not iterable|is not an object \(evaluating"
    r"|ReferenceError: |KeyError[:(]|NameError[:(]|object has no attribute|object is not (?:subscriptable|callable)"
    r"|indices must be integers"
    r"|can only concatenate|unsupported operand type|index out of range|nil pointer dereference|interface conversion:"
    r"|unbound variable|integer expression expected|unary operator expected|syntax error in expression"
)
_CARET = re.compile(r"\s*\^+\s*")
_OF_THE_RUNTIME = re.compile(r"/lib/python[\d.]+/(?!.*-packages/)|^<frozen |/src/runtime/|/go/src/[^./]+/|^/rustc/")
_LINES_AFTER_STACK_MAX = 3  # More than this, and the harness went on: it caught the error and logged it.
_MESSAGE_LINES_MAX = 30  # A stack that starts at the top frame was not caught, so its message may be long.
_NODE_REPORT_LINES_MAX = 30  # Of one with no caret.


class Uncaught(NamedTuple):
    mark: Line  # The line by which we know the report.
    error: Line | None  # The one that names the error.
    kind: str  # Its type, if it has one.
    frames: tuple[Frame, ...]  # The innermost first, without the runtime's own.

    @property
    def stack(self) -> list[str]:
        """Its type, and its frames without their folders, which differ from case to case."""
        return [self.kind, *(f"{frame.path.rpartition('/')[2]}:{frame.line}" for frame in self.frames)]

    @property
    def signature(self) -> str:
        """The same for the same error at the same place."""
        return " at ".join(filter(None, self.stack[:2]))


def is_part_of_a_stack_trace(line: str) -> bool:
    return bool(_HEADING.search(line) or _ALSO_IF_CAUGHT.search(line))


def mistake_in(text: str) -> str | None:
    """The words in which a runtime tells of a mistake in a program, if the text has any."""
    found = _MISTAKE.search(text)
    return found[0].strip() if found else None


def uncaught_error(history: History, screen: list[Line]) -> Uncaught | None:
    """If its report is printed last, and is no agent's, no verify command's and no helper's."""
    lines = [line for line in screen if line.text]
    found = last_report(lines)
    if found is None:
        return None
    rest = lines[lines.index(found.mark) + 1 :]
    texts = [line.text for line in rest]
    if any(call.started > found.mark.at for call in history.calls) or _goes_on_after_the_stack(texts):
        return None
    report = texts or [found.mark.text]
    if _is_an_agents(history, report) or _is_a_verify_commands(history, report):
        return None
    return None if _is_a_helpers(history, found, rest) else found


def last_report(lines: list[Line]) -> Uncaught | None:
    marks = [index for index, line in enumerate(lines) if _REPORT.search(line.text)]
    if not marks:
        return None
    mark, before, after = lines[marks[-1]], lines[: marks[-1]], lines[marks[-1] :]
    if re.search(_PYTHON, mark.text):
        return _of_python(after)
    if re.search(_NODE, mark.text):
        return _of_node(before, mark)
    if mark.text.startswith("goroutine"):
        panic = next((line for line in reversed(before) if line.text.startswith(("panic: ", "fatal error: "))), None)
        return Uncaught(mark, panic, "panic", _frames_in(after))
    # Rust gives the place in its first line, and its message below. The JVM gives the type there.
    kind = _ERROR.search(mark.text.rpartition('" ')[2])
    error = after[1] if mark.text.endswith(":") and after[1:] else mark
    return Uncaught(mark, error, kind[1] if kind else "panic", _frames_in(after))


def _of_python(report: list[Line]) -> Uncaught:
    """Its innermost frame comes last, and then the error."""
    outside_a_box = (line for line in report[1:] if not line.text.startswith(_ASCII_BOX))
    error = next((line for line in outside_a_box if not _STACK_FRAME.match(line.text)), None)
    kind = re.match(r"(?:\w+\.)*(\w+)(?:: |:?$)", error.text) if error else None
    stack = report[: report.index(error)] if error else report
    return Uncaught(report[0], error, kind[1] if kind else "", _frames_in(_paths_unwrapped(stack))[::-1])


def _paths_unwrapped(stack: list[Line]) -> list[Line]:
    """In a box, a long path goes on in the next lines, up to an empty one."""
    whole: list[Line] = []
    is_in_a_path = False
    for line in stack:
        inside = line.text.strip("│| ") if line.text.startswith(("│", "|")) else ""
        if is_in_a_path and inside:
            whole[-1] = replace(line, text=whole[-1].text + inside)
        else:
            whole.append(replace(line, text=inside or line.text))
            is_in_a_path = inside.startswith("/")
    return whole


def _of_node(before: list[Line], mark: Line) -> Uncaught:
    """It shows the line that threw, with a caret below, and then the error. The message may quote other errors."""
    carets = [index for index, line in enumerate(before) if _CARET.fullmatch(line.text)]
    report = before[carets[-1] :] if carets else before[-_NODE_REPORT_LINES_MAX:]
    error = next((line for line in report if _ERROR.search(line.text)), None)
    kind = _ERROR.search(error.text) if error else None
    stack = [line for line in report if line.text.lstrip().startswith("at ")]
    return Uncaught(mark, error, kind[1] if kind else "", _frames_in(stack))


def _frames_in(lines: list[Line]) -> tuple[Frame, ...]:
    places = (place for line in lines if (place := _PLACE.search(line.text)))
    frames = (Frame(place[1] or place[3], int(place[2] or place[4]), int(place[5] or 0)) for place in places)
    return tuple(frame for frame in frames if not _OF_THE_RUNTIME.search(frame.path))


def _goes_on_after_the_stack(rest: list[str]) -> bool:
    other_lines = [text for text in rest if not _STACK_FRAME.match(text)]
    from_the_top = bool(rest) and rest[0].endswith(("in <module>", "in _run_module_as_main"))
    return len(other_lines) > (_MESSAGE_LINES_MAX if from_the_top else _LINES_AFTER_STACK_MAX)


def _is_a_helpers(history: History, found: Uncaught, rest: list[Line]) -> bool:
    """The harness outlived this very error, here or in its failing twin; or it went on to its usual ending."""
    own_programs = {word.rpartition("/")[2] for word in history.profile.command}
    if found.frames and found.frames[-1].path.rpartition("/")[2] in own_programs:
        return False  # Its stack starts in the harness's own script.
    for run in filter(None, [history, history.failing_twin]):
        last_call = max((call.started for call in run.calls), default=None)
        earlier = [line for line in shown_lines(run) if line.text and last_call and line.at < last_call]
        if (outlived := last_report(earlier)) and outlived.signature and outlived.stack == found.stack:
            return True
    has_had_every_call = {task.id for task in history.tasks} <= {call.task_id for call in history.calls}
    return has_had_every_call and Told(history).is_its_usual_ending(rest)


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
