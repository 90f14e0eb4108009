"""The stack traces of each runtime, and which of them show that nothing caught the error."""

from types import SimpleNamespace

import pytest

from canary.history import Line, Moment
from canary.reading.uncaught import is_part_of_a_stack_trace, uncaught_error


@pytest.mark.parametrize(
    ("text", "is_stack_trace", "is_uncaught"),
    [
        ("Traceback (most recent call last):", True, True),
        ("╭─── Traceback (most recent call last) ───╮", True, True),
        ("goroutine 1 [running]:", True, True),
        ("thread 'main' panicked at src/main.rs:2:5:", True, True),
        ("Node.js v22.1.0", False, True),
        ("    at file:///app/loop.js:10:5 {", False, False),
        ('Exception in thread "main" java.lang.Error', True, True),
        ("    at run (/app/loop.js:10:5)", True, False),
        ("    at file:///app/loop.js:10:5", True, False),
        ("panic: index out of range", True, False),
        ("failed at 10:05:03", False, False),
    ],
)
def test_a_last_line_of_a_screen(text, is_stack_trace, is_uncaught):
    line, before_any_call = Line(Moment(1, 1), text), SimpleNamespace(calls=[], tasks=[])
    assert is_part_of_a_stack_trace(text) is is_stack_trace
    assert uncaught_error(before_any_call, [line]) == (line if is_uncaught else None)
