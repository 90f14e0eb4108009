"""A text is sought in each log of a task, whole or wrapped."""

import pytest

from canary.reading.wrapped import is_in_some_log


@pytest.mark.parametrize(
    ("logs", "is_found"),
    [
        ([], False),
        (["other words", "10:00 the parser is written"], True),
        (["other words", "10:00 the parser\n10:01 is written"], True),
        (["10:00 the parser", "10:01 is written"], False),
    ],
    ids=["no log", "whole in the second", "wrapped in the second", "half in each"],
)
def test_one_log_must_hold_all_of_a_text(logs, is_found):
    assert is_in_some_log("the parser is written", logs) == is_found
