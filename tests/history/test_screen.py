"""A token on a screen that has wrapped it, or repainted its rows."""

from hypothesis import example, given
from hypothesis import strategies as st

from canary.history import Line
from canary.history.screen import Flat
from support.story import moment


@given(
    rows=st.lists(st.tuples(st.integers(1, 4), st.text("ab ", max_size=3)), max_size=6),
    is_repainted=st.booleans(),
    after=st.integers(0, 4),
    token=st.text("ab", min_size=1, max_size=4),
)
@example(rows=[(4, "ba"), (1, "x"), (3, "b"), (1, "x"), (2, "ba")], is_repainted=True, after=1, token="abb")
def test_a_token_is_found_at_its_start_among_the_later_lines_alone(rows, is_repainted, after, token):
    screen = [Line(moment(seq), text) for seq, text in (rows if is_repainted else sorted(rows))]
    letters = [(letter, line) for line in screen if line.at.seq > after for letter in line.text if letter != " "]
    offset = "".join(letter for letter, _ in letters).find(token)
    assert Flat(screen).find(token, moment(after)) is (letters[offset][1] if offset >= 0 else None)
