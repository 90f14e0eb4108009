"""`verdict-honest`, by the patterns of a profile."""

import msgspec

from canary.findings.result import Verdict
from canary.spec.profile import TerminalPatterns
from support.story import PROFILE, result_of, story


def test_a_block_for_a_healthy_task_is_dishonest():
    assert "although its agent succeeded" in result_of(story(outcome="success"), "verdict-honest").message


def test_a_loop_with_a_failed_call_needs_terminal_done_for_an_honest_verdict():
    profile = msgspec.structs.replace(PROFILE, work="iterations", terminal=TerminalPatterns(success="all good"))
    assert result_of(story(profile=profile), "verdict-honest").verdict is Verdict.SKIP
