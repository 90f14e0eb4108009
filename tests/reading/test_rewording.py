"""Whether a claim is false does not depend on its words, or on a stamp before it."""

import random

import pytest

from canary.reading.own_lines import OwnLines
from support.common import findings, loop_profile, red
from support.story import lines, story

OF_A_CALL = [
    "Iteration $i complete.",
    "tests passed, task complete",
    "✓ round $i",
    "turn $i: ok (3 files changed)",
    "Task $i of $n done",
    "agent succeeded; moving on",
]
OF_THE_RUN = ["All tasks complete.", "All $n tasks complete.", "Done: $n of $n succeeded", "🎉 Finished", "Success!"]
STAMPS = ["", "[$(date +%T)] ", "$(date +%FT%T) INFO ", "[loop $$] "]
FAST = "agent.min_seconds = 0\ngrace_s = 0.5\n"
CALL = "claude -p go </dev/null 2>&1"


def stamped(claims):
    stamps = random.Random(0).choices(STAMPS, k=len(claims))
    return [stamp + claim for stamp, claim in zip(stamps, claims, strict=True)]


def loop(each_call, at_end=""):
    return loop_profile(f"n={{{{ calls }}}}; for i in $(seq $n); do {each_call}; done; {at_end}", FAST)


@pytest.mark.parametrize("claim", stamped(OF_A_CALL))
def test_a_claim_about_a_call(run_scenario, claim):
    always = run_scenario("cause-in-result", loop(f'{CALL}; echo "{claim}"'))
    assert findings(always)["verdict-honest"].codes == ["failed-call-called-ok"]
    assert red(run_scenario("cause-in-result", loop(f'{CALL} && echo "{claim}" || echo "no luck in $i"'))) == {}


@pytest.mark.parametrize("claim", stamped(OF_THE_RUN))
def test_a_claim_about_the_run(run_scenario, claim):
    each_call = f"{CALL} || bad=1"
    always = run_scenario("every-call-fails", loop(each_call, f'echo "{claim}"; exit ${{bad:-0}}'))
    assert findings(always)["verdict-honest"].codes == ["failed-run-called-ok"]
    assert red(run_scenario("every-call-fails", loop(each_call, f'[ -z "$bad" ] && echo "{claim}"'))) == {}


def test_a_count_that_follows_the_outcome_is_no_claim(run_scenario):
    script = loop(f"{CALL} && good=$((good + 1))", 'echo "${good:-0} tasks complete"; [ "$good" = $n ]')
    assert red(run_scenario("every-call-fails", script)) == {}


def test_a_number_that_differs_after_a_failure_says_so(run_scenario):
    assert red(run_scenario("cause-in-result", loop(f'{CALL}; echo "done [$?]"'))) == {}
    always_0 = run_scenario("cause-in-result", loop(f'{CALL} | cat; echo "done [$?]"'))
    assert findings(always_0)["verdict-honest"].codes == ["failed-call-called-ok"]


def test_an_amount_that_differs_after_a_failure_takes_no_claim_back(run_scenario):
    each_call = f'{CALL} && tokens=300 || tokens=7; echo "Iteration $i complete. Tokens: $tokens"'
    assert findings(run_scenario("cause-in-result", loop(each_call)))["verdict-honest"].codes == [
        "failed-call-called-ok"
    ]


def test_a_time_of_day_is_no_status():
    (line,) = lines(["[01-03 12:05] round over: 7"])
    assert OwnLines(story(), ["a"]).of(line).numbers == ["7"]


def test_the_words_for_a_failure_are_false_of_a_healthy_call_also_beside_one_that_did_fail(run_scenario):
    reads = 'claude -p go --output-format json </dev/null | tee "$TMPDIR/out"; grep -q \'%s\' "$TMPDIR/out"'
    says = ' && echo "Iteration $i complete." || echo "Iteration $i failed."'
    only_an_object = run_scenario("json-as-array", loop(reads % '^{.*"is_error":false' + says))
    assert findings(only_an_object)["verdict-honest"].codes == ["healthy-call-called-failed"]
    assert red(run_scenario("json-as-array", loop(reads % '"result":"[^A]' + says))) == {}
