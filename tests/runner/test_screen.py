import pytest
from hypothesis import given
from hypothesis import strategies as st

from canary.model.history import Moment
from canary.runner.screen import RenderedScreen
from canary.runner.workspace import COLUMNS, ROWS

REPAINT = "spinner\r\x1b[2K"


def shown(*chunks):
    screen = RenderedScreen()
    for seq, chunk in enumerate(chunks, 1):
        screen.feed(chunk, Moment(seq, 0))
    return screen.lines()


@pytest.mark.parametrize(
    ("output", "lines"),
    [
        ("a\r\n\x1b[1;31mb\x1b[0m\n", ["a", "b"]),
        (f"a\n{REPAINT}b\n", ["a", "b"]),
        ("a\nb\n\x1b[2A\x1b[2Kc\n", ["c", "b"]),
        ("\x1b]0;a title\x07a\n", ["a"]),
        ("a\n\x1b[2J\x1b[Hb\n", ["b"]),
        ("ab\bc\n", ["ac"]),
        (f"{REPAINT}設定 \u200b é\n", ["設定 \u200b é"]),
        (f"{REPAINT}\x1b[1;2;3A\x1b[38:5:1mx\n", ["x"]),
        (REPAINT + "x" * (COLUMNS - 2) + "token\nnext\n", ["x" * (COLUMNS - 2) + "token", "next"]),
        (REPAINT + "".join(f"{n}\n" for n in range(ROWS * 3)), [str(n) for n in range(ROWS * 3)]),
    ],
)
def test_the_screen_is_the_same_wherever_the_output_is_cut(output, lines):
    for cut in range(0, len(output) + 1, 1 + len(output) // 60):
        got = [line.text.replace("\u200b", "") for line in shown(output[:cut], output[cut:])]
        assert got == [line.replace("\u200b", "") for line in lines]


@pytest.mark.parametrize("start", ["", REPAINT])
def test_a_line_knows_when_it_last_changed_and_whether_it_has_ended(start):
    lines = shown(start + "one\ntw", "o\n", "three")
    assert [(line.at.seq, line.finished) for line in lines] == [(1, True), (2, True), (3, False)]


@given(st.text("\x1b[];?019AJKHmrP \n\r\x07\x08é設", max_size=40))
def test_no_output_breaks_the_screen(noise):
    assert shown(noise, "\x07\x07\x18\x1bc" * 2 + "end\n")[-1].text == "end"
