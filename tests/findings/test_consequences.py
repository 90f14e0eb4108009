"""Which failed checks only follow from another."""

from canary.checks import judge
from support.story import story


def test_one_defect_is_one_finding_with_its_consequences():
    follows = {one.check: one.follows for one in judge(story(screen=[])) if one.verdict.red}
    assert follows == {"failure-shown": None, "failure-live": "failure-shown", "failure-block": "failure-shown"}


def test_a_closing_claim_of_success_does_not_explain_a_missing_cause():
    found = judge(story(screen=[], after=["run r success: all done"], exit_code=0))
    assert {f.check for f in found if f.verdict.red and not f.follows} == {"verdict-honest", "failure-shown"}
