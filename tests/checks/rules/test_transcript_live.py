"""`transcript-live`."""

import json

import pytest

from canary.findings.result import Verdict
from support.story import LOG, result_of, story


@pytest.mark.parametrize(
    ("transcript", "verdict"),
    [
        (json.dumps(json.dumps(LOG)), Verdict.PASS),
        ("it begins", Verdict.FAIL),
        ("cause-x", Verdict.FAIL),
        (None, Verdict.FAIL),
    ],
)
def test_a_transcript_needs_both_the_words_and_the_cause(transcript, verdict):
    assert result_of(story(transcript=transcript), "transcript-live").verdict is verdict
