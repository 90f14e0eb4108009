"""What holds for every check, on histories written by hand."""

import msgspec

from canary.checks import judge
from canary.findings.result import Verdict
from canary.history import History, Hold
from support.story import PROFILE, moment, result_of, story


def test_an_empty_history_is_unknown_to_every_check():
    assert {one.verdict for one in judge(History(profile=PROFILE))} == {Verdict.UNKNOWN}


def test_a_sound_story_passes_and_judges_the_same_once_saved():
    verdicts = {one.check: one.verdict for one in judge(story())}
    assert set(verdicts.values()) == {Verdict.PASS, Verdict.SKIP}
    assert {verdicts[check] for check in ("failure-live", "failure-block", "exit-honest")} == {Verdict.PASS}
    assert judge(msgspec.json.decode(msgspec.json.encode(story()), type=History)) == judge(story())


def test_without_a_hold_the_live_checks_skip():
    skipped = {one.check for one in judge(story(holds=[])) if one.verdict is Verdict.SKIP}
    also_with_one = {one.check for one in judge(story()) if one.verdict is Verdict.SKIP}
    assert skipped - also_with_one == {"failure-live", "failure-block", "transcript-live"}


def test_a_hold_that_the_harness_cut_short_is_unknown():
    history = story(holds=[Hold(2, "s", moment(2))])
    assert {result_of(history, check).verdict for check in ("failure-live", "failure-block")} == {Verdict.UNKNOWN}
