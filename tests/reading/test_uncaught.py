"""The stack traces of each runtime, and which of them show that nothing caught the error."""

import pytest

from canary.history import Line, Moment
from canary.reading.uncaught import is_part_of_a_stack_trace, last_report, uncaught_error
from support.story import lines, story

PYTHON = """Traceback (most recent call last):
  File "/app/loop.py", line 3, in <module>
    show(reply)
  File "/app/show.py", line 7, in show
    print(os.environ["NAME"])
  File "<frozen os>", line 679, in __getitem__
KeyError: 'NAME'"""
IN_A_BOX = """+----- Traceback (most recent call last) -----+
| /app/loop.py:3 in main                      |
|                                             |
| /a/folder/with/a/name/that/is/very/long/sho |
| w.py:7 in show                              |
|                                             |
| > 7 |   print(mark)                         |
+---------------------------------------------+
UnicodeEncodeError: 'ascii' codec can't encode character"""
NODE = """/app/show.js:7
  console.log(reply.result.text);
                           ^
TypeError: Cannot read properties of undefined (reading 'text')
    at show (/app/show.js:7:28)
    at Object.<anonymous> (/app/loop.js:3:1)
Node.js v22.1.0"""
GO = """panic: runtime error: index out of range [1] with length 1
goroutine 1 [running]:
main.show(...)
\t/build/show.go:7
main.main()
\t/build/main.go:3 +0x1d"""
RUST = """thread 'main' panicked at src/show.rs:7:5:
called `Option::unwrap()` on a `None` value"""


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
    line, before_any_call = Line(Moment(1, 1), text), story(screen=[text], calls=[], tasks=[])
    assert is_part_of_a_stack_trace(text) is is_stack_trace
    error = uncaught_error(before_any_call, [line])
    assert (error and error.mark) == (line if is_uncaught else None)


@pytest.mark.parametrize(
    ("report", "signature"),
    [
        (PYTHON, "KeyError at show.py:7"),
        (IN_A_BOX, "UnicodeEncodeError at show.py:7"),
        (NODE, "TypeError at show.js:7"),
        (GO, "panic at show.go:7"),
        (RUST, "panic at show.rs:7"),
    ],
)
def test_a_crash_is_known_by_its_type_and_its_innermost_frame_outside_the_runtime(report, signature):
    assert last_report(lines(report.splitlines())).signature == signature
