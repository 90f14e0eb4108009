"""`api-agrees`."""

import json

import msgspec
import pytest

from canary.findings.result import Verdict
from canary.history import Fetched, Spent
from canary.spec.profile import Api, TerminalPatterns, UsageFields
from support.story import PROFILE, result_of, story


@pytest.mark.parametrize(
    ("states", "tokens", "problem"),
    [
        ({"a": "blocked", "s": "running"}, 10, None),
        ({}, 10, "does not list a"),
        ({"a": "pending", "s": "pending"}, 10, "calls a pending, and the screen blocked"),
        ({"a": "blocked", "s": "done"}, 10, "its agent was at work"),
        ({"a": "blocked", "s": "running"}, 0, "has output_tokens 0"),
        ({"a": "blocked", "s": "running"}, 20, "has output_tokens 20"),
    ],
)
def test_an_api_is_held_to_the_screen_and_the_stubs_with_no_journal(states, tokens, problem):
    api, terminal = (
        Api("url", usage=UsageFields(output_tokens="tokens")),
        TerminalPatterns(failed=r"(?P<taskId>\w+) failed"),
    )
    history = story(screen=["a failed"], profile=msgspec.structs.replace(PROFILE, api=api, terminal=terminal))
    history.calls[0].played.spent = Spent(output_tokens=10, reported=True)
    reply = json.dumps({"tasks": [{"id": task, "status": state} for task, state in states.items()], "tokens": tokens})
    history.holds[0].snapshot = msgspec.structs.replace(history.holds[0].snapshot, api=Fetched("url", reply))
    found = result_of(history, "api-agrees")
    assert found.verdict is (Verdict.FAIL if problem else Verdict.PASS)
    assert (problem or "matched") in found.message
