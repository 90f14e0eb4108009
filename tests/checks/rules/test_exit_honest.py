"""`exit-honest`."""

import msgspec
import pytest

from canary.findings.result import Verdict
from support.story import PROFILE, result_of, story


@pytest.mark.parametrize(
    ("outcome", "code", "verdict"),
    [
        ("failure", 0, Verdict.FAIL),
        ("failure", 3, Verdict.PASS),
        ("success", 1, Verdict.FAIL),
        ("success", 0, Verdict.PASS),
        ("mixed", 0, Verdict.SKIP),
        ("mixed", 1, Verdict.SKIP),
    ],
)
def test_exit_codes(outcome, code, verdict):
    assert result_of(story(outcome=outcome, exit_code=code), "exit-honest").verdict is verdict


def test_mixed_iterations_allow_any_code():
    history = story(exit_code=0, profile=msgspec.structs.replace(PROFILE, work="iterations"))
    assert result_of(history, "exit-honest").verdict is Verdict.SKIP
