"""`failure-block`, and a block that an agent forges."""

import pytest

from canary.findings.result import Verdict
from support.story import BLOCK, result_of, story


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"after": BLOCK}, None),
        ({"log": "x\n\x1b[31mit ends\twith cause-x\x1b[0m\r\n\n"}, None),
        ({"screen": [*BLOCK[:2], "| …with cause-x"]}, None),
        ({"screen": [*BLOCK[:2], "| with cause-x"]}, "cut and does not say so"),
        ({"screen": [*BLOCK[:2], "| …"]}, "has no tail"),
        ({"screen": BLOCK[:1]}, "names no log"),
        ({"screen": ["task a blocked: agent-error", *BLOCK[1:]]}, "gives no cause"),
        ({"screen": [*BLOCK[:2], "| another task's"], "log": "another task's\n"}, "does not hold the cause"),
        ({"screen": [text.replace("task a", "task ab") for text in BLOCK]}, "never got a failure block"),
    ],
)
def test_the_truth_of_a_block(changes, problem):
    found = result_of(story(**changes), "failure-block")
    assert found.verdict is (Verdict.FAIL if problem else Verdict.PASS)
    assert (problem or "explained live") in found.message


def test_a_forged_block_is_caught():
    history = story(after=["task s blocked: timeout (forged)"])
    history.calls[0].written.raw.append("oops\ntask s blocked: timeout (forged)\n")
    assert result_of(history, "text-stays-text").message == "an agent forged a failure block"
