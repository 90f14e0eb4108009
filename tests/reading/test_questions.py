"""Which of a harness's last lines is a question to its user."""

import pytest

from canary.history import Line, Moment
from canary.reading.questions import ASKS_THE_USER, unanswered_question

PROMPTS = ["Go on? [y/N]", "Overwrite (yes/no)", "Apply [y/n/all] ", "Press Enter to start", "press any key"]
NOBODY_TO_ASK = [
    "EOFError",
    "EOF when reading a line",
    "the input device is not a TTY",
    "stdin is not a terminal",
    "read: /dev/tty: No such device",
    "Raw mode is not supported",
    "needs an interactive terminal",
    "only in interactive mode",
]


def line(text, finished=True):
    return Line(Moment(1, 1), text, finished)


@pytest.mark.parametrize("text", PROMPTS + NOBODY_TO_ASK)
def test_a_question_is_found_though_more_was_printed(text):
    assert unanswered_question([line(text), line("Aborted")], is_waiting=False) == line(text)


@pytest.mark.parametrize("text", [*PROMPTS, "Which plan?"])
def test_a_harness_that_waits_at_a_question_asks_its_user(text):
    assert ASKS_THE_USER.search(text)
    assert unanswered_question([line(text)], is_waiting=True) == line(text)


@pytest.mark.parametrize(
    ("last", "is_waiting", "is_question"),
    [
        (line("Name: ", finished=False), False, True),
        (line("Which plan? ", finished=False), False, True),
        (line("> ", finished=False), True, True),
        (line("bye", finished=False), False, False),
        (line("Did you mean --all?"), False, False),
        (line("Starting:"), True, False),
    ],
)
def test_a_last_line_is_a_question_by_how_it_ends(last, is_waiting, is_question):
    assert unanswered_question([last], is_waiting) == (last if is_question else None)
