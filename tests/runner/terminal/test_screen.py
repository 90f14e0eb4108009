import pytest
from hypothesis import given
from hypothesis import strategies as st

from canary.history import Moment
from canary.runner.terminal.echo import EchoFilter
from canary.runner.terminal.emulator import COLUMNS, ROWS
from canary.runner.terminal.screen import RenderedScreen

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


def texts(lines):
    return [line.text for line in lines]


def numbered(count):
    return [f"line {number}" for number in range(count)]


LOG = "".join(f"{line}\n" for line in numbered(ROWS * 4))


@pytest.mark.parametrize(
    ("output", "lines"),
    [
        *((f"a\n\x1b[?{mode}hdashboard\r\x1b[?{mode}lb\n", ["a", "b"]) for mode in (47, 1047, 1049)),
        (f"{LOG}\x1b[?1049h\x1b[2J\x1b[H{LOG}\x1b[?1049lend", [*numbered(ROWS * 4), "end"]),
        ("a\n\x1b[?1049h\x1b[Hdashboard", ["a", "dashboard"]),
        ("a\nb\n\x1b[?1049lc\n", ["a", "b", "c"]),
        ("a\x1b7\nb\x1b8c\x1b8d", ["ad", "b"]),
        ("a\x1b[s\nb\x1b[uc", ["ac", "b"]),
        (f"\x1b[{ROWS}Hstatus\x1b[1;{ROWS - 1}r{LOG}", [*numbered(ROWS * 4), "", "status"]),
        ("header\x1b[2;3r\x1b[2Ha\nb\nc\nd", ["a", "b", "header", "c", "d"]),
        ("header\x1b[2;3r\x1b[2H" + "x" * COLUMNS * 3, ["header", "x" * COLUMNS * 3]),
        ("a\nb\x1b[S\x1b[Hc", ["a", "c"]),
        ("a\x1b[T\rb", ["b", "a"]),
        ("a\r\x1bMb", ["b", "a"]),
        ("a\nb\x1b[H\x1b[2M", []),
        ("\x1b[?2026ha\x1bP+q544e\x1b\\\x1b_Gi=1;AAAA\x1b\\\x1b[>1u\x1b[?u\x1b[2 q\x1b[?2026lb\n", ["ab"]),
        ("\x1b]8;;http://example.invalid\x1b\\link\x1b]8;;\x1b\\\n", ["link"]),
        ("-\x1b[3b\x1b(0q\x1b(Bq", ["----─q"]),
        (f"{REPAINT}{LOG}\x1b[A\x1b[2Kend", [*numbered(ROWS * 4 - 1), "end"]),
        ("x" * COLUMNS * ROWS * 2 + "y\x1b[Kz\n", ["x" * COLUMNS * ROWS * 2 + "yz"]),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_screens_regions_and_strings_work_as_in_a_terminal(output, lines):
    for cut in range(0, len(output) + 1, 1 + len(output) // 60):
        assert texts(shown(output[:cut], output[cut:])) == lines


def test_on_a_pty_a_bare_line_feed_keeps_the_column():
    screen = RenderedScreen("pty")
    for char in "ab\ncd\r\nef":
        screen.feed(char, Moment(1, 0))
    assert texts(screen.lines()) == ["ab", "  cd", "ef"]


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("one\ntwo\x1b[6n", "\x1b[2;4R"),
        (f"{LOG}\x1b[6n", f"\x1b[{ROWS};1R"),
        ("\x1b[5n", "\x1b[0n"),
        ("\x1b[c", "\x1b[?62;22c"),
        ("\x1b[>0c", "\x1b[>1;0;0c"),
        ("\x1b[18t", f"\x1b[8;{ROWS};{COLUMNS}t"),
        ("\x1b[>q", "\x1bP>|canary\x1b\\"),
        ("\x1b]10;?\x07", "\x1b]10;rgb:ffff/ffff/ffff\x07"),
        ("\x1b]11;?\x1b\\", "\x1b]11;rgb:0000/0000/0000\x1b\\"),
        ("\x1b[?2026$p", "\x1b[?2026;2$y"),
        ("\x1b[?1049h\x1b[?1049$p", "\x1b[?1049;1$y"),
        ("\x1b[?77$p", "\x1b[?77;0$y"),
    ],
    ids=lambda value: ascii(value)[-20:],
)
def test_a_query_is_answered_once_though_it_comes_a_character_at_a_time(query, answer):
    screen = RenderedScreen()
    assert [given for char in query for given in screen.feed(char, Moment(1, 0))] == [answer]
    assert RenderedScreen().feed(answer, Moment(1, 0)) == []  # Or an echo would start a talk without end.


def test_the_echo_of_an_answer_is_removed_wherever_it_is_cut():
    output = "a^[[1;1R^[]11;rgb:0/0/0^[\\ ^[[9;9R 2^"
    for cut in range(len(output)):
        echo = EchoFilter()
        echo.expect(["\x1b[1;1R", "\x1b]11;rgb:0/0/0\x1b\\"])
        reads = [echo.removed_from(output[:cut], True), echo.removed_from(output[cut:], True)]
        assert "".join(reads) + echo.removed_from("", False) == "a ^[[9;9R 2^"


def test_each_row_of_the_alternate_screen_is_remembered_from_its_first_moment():
    screen = RenderedScreen()
    screen.feed("main\n\x1b[?1049h\x1b[Htitle\na runs", Moment(1, 0))
    screen.feed("\x1b[2J\x1b[Htitle\na fails\x1b[2J\x1b[Hb runs\x1b[Hb done\x1b[?1049l", Moment(2, 0))
    seen = [(line.at.seq, line.text) for line in screen.vanished()]
    assert seen == [(1, "title"), (1, "a runs"), (2, "a fails"), (2, "b runs"), (2, "b done")]


def test_a_clock_on_a_dashboard_does_not_crowd_out_a_later_claim():
    screen = RenderedScreen()
    ticks = "".join(f"\x1b[H{tick} s" for tick in range(10_000))
    screen.feed(f"\x1b[?1049h{ticks}\x1b[Hall tasks done", Moment(1, 0))
    assert len(screen.vanished()) < 5000
    assert screen.vanished()[-1].text == "all tasks done"
