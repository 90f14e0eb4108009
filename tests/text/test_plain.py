"""One text, however a terminal, a JSON file or a log spells it."""

import pytest

from canary.text.plain import plain


@pytest.mark.parametrize(
    ("spelled", "bare"),
    [
        ("", ""),
        ("a b\tc\r\nd\x7f", "abcd"),
        ("é\xa0b\u2028c\x85", "ébc"),
        ("│ a │😀\ufffd", "a"),
        ("a\ud83db", "ab"),
        (r"a\nb\\\\tc\"d", 'abc"d'),
        (r"\u00e9\\u00e9\xe9", "ééé"),
        (r"a\ud83d\ude00\u00a0b", "ab"),
        ("\x1b[31ma\x1b[0m", "a"),
        (r"\u001b[31ma\x1b[0m", "a"),
        ("␛[31ma␊b", "ab"),
        ("\x1b]0;title\x07a", "a"),
    ],
)
def test_plain_keeps_only_what_every_spelling_shares(spelled, bare):
    assert plain(spelled) == bare
