"""Which broken rules are one finding, which are two, and in which order a report gives them."""

import random

import pytest

from canary.checks import judge
from canary.findings.finding import findings_in, new_roots
from canary.findings.folding import BrokenRule, Premise, causes_in
from canary.findings.result import CheckResult, Defect, Result, Severity, Verdict, Violation
from support.common import loop_profile
from support.story import story

CRASH, DARK, LOST = Defect("crash"), Defect("dark"), Defect("lost")
EACH_CALL = "for i in $(seq {{ calls }}); do %s; done"
FAST = "agent.min_seconds = 0\ngrace_s = 0.5\n"


def broken(defect, subjects="", spoils=Premise.NONE, rests_on=Premise.NONE, severity=Severity.HIGH):
    return BrokenRule(defect, severity, frozenset(subjects), spoils, rests_on)


def crash(subjects="", **more):
    return broken(CRASH, subjects, spoils=Premise.STAYS_ALIVE, **more)


def dark(subjects="", **more):
    return broken(DARK, subjects, rests_on=Premise.STAYS_ALIVE, **more)


@pytest.mark.parametrize(
    ("rules", "folds"),
    [
        pytest.param([crash("a"), dark("a")], True, id="the same subject"),
        pytest.param([crash(), dark("a")], True, id="a cause that is about the whole run"),
        pytest.param([crash("a"), dark("b")], False, id="another subject"),
        pytest.param([crash("a"), dark("a"), dark("b")], False, id="also shown without the cause"),
        pytest.param([crash("a"), broken(DARK, "a")], False, id="no premise in common"),
        pytest.param([crash("a", severity=Severity.MEDIUM), dark("a")], False, id="a lesser cause"),
        pytest.param(
            [crash("a", rests_on=Premise.SHOWS_CAUSE), dark("a", spoils=Premise.SHOWS_CAUSE)], False, id="a circle"
        ),
    ],
)
def test_an_effect_is_folded_only_where_its_cause_explains_all_of_it(rules, folds):
    assert causes_in(rules) == ({DARK: CRASH} if folds else {})


def test_a_chain_is_folded_under_its_first_cause():
    rules = [crash(), dark(spoils=Premise.SHOWS_CAUSE), broken(LOST, rests_on=Premise.SHOWS_CAUSE)]
    assert causes_in(rules) == {DARK: CRASH, LOST: CRASH}


def test_one_defect_is_one_finding_with_its_consequences():
    follows = {one.check: one.follows for one in judge(story(screen=[])) if one.verdict.red}
    assert follows == {"failure-shown": None, "failure-live": "failure-shown", "failure-block": "failure-shown"}


def test_a_closing_claim_of_success_explains_neither_a_missing_cause_nor_the_exit_code():
    found = judge(story(screen=[], after=["run r success: all done"], exit_code=0))
    standing = {one.check for one in found if one.verdict.red and not one.follows}
    assert standing == {"verdict-honest", "failure-shown", "exit-honest"}


def case(name, *violations, rarity=0):
    checks = [CheckResult.of(one.code, "", [one]) for one in violations]
    return Result(scenario=name, io="pipe", agent="claude", verdict=Verdict.FAIL, checks=checks, rarity=rarity)


def violation(code, signature="", severity=Severity.HIGH, follows=None):
    return Violation(code=code, signature=signature, severity=severity, message=code, follows=follows)


def test_an_effect_that_one_case_shows_without_its_cause_stands_alone_with_that_case():
    both = case("both", violation("crash"), violation("dark", follows=CRASH))
    assert [root.finding.code for root in new_roots([both])] == ["crash"]
    roots = new_roots([both, case("alone", violation("dark"))])
    assert [(root.finding.code, root.finding.cases[0].scenario) for root in roots] == [
        ("crash", "both"),
        ("dark", "alone"),
    ]


def test_findings_come_by_severity_and_then_by_how_ordinary_their_trigger_is_in_any_order_of_cases():
    results = [
        case("ordinary", violation("crash", "a reply"), violation("dark", severity=Severity.MEDIUM)),
        *(case(f"rare-{number}", violation("crash", "a locale"), rarity=2) for number in range(3)),
        case("occasional", violation("orphan"), rarity=1),
    ]
    for seed in range(10):
        random.Random(seed).shuffle(results)
        assert [(finding.code, finding.signature) for finding in findings_in(results)] == [
            ("crash", "a reply"),
            ("orphan", ""),
            ("crash", "a locale"),
            ("dark", ""),
        ]


def standing(run_scenario, profile, *scenarios):
    results = [run_scenario(scenario, profile).result for scenario in scenarios]
    return [(root.finding.code, root.finding.signature) for root in new_roots(results)]


def test_a_cause_that_is_thrown_away_is_not_folded_under_a_false_claim(run_scenario):
    script = EACH_CALL % 'claude -p go </dev/null 2>/dev/null; echo "Iteration $i complete."'
    assert standing(run_scenario, loop_profile(script, FAST), "cause-in-result", "cause-on-stderr") == [
        ("failed-call-called-ok", "any failure"),
        ("cause-never-shown", "stderr"),
    ]


def test_two_crashes_are_two_findings_and_the_ordinary_one_comes_first(run_scenario):
    python = """import subprocess
for _ in range({{ calls }}):
    reply = subprocess.run(["claude", "-p", "go"], input=b"", capture_output=True).stdout.decode()
    assert "[/" not in reply
"""
    profile = loop_profile(f"{{{{ python }}}} - <<'END'\n{python}END\n", FAST)
    assert standing(run_scenario, profile, "byte-ff", "markup-in-reply") == [
        ("harness-crashed", "AssertionError at <stdin>:4"),
        ("harness-crashed", "UnicodeDecodeError at <stdin>:3"),
    ]


def in_python(source):
    return loop_profile(f"cat > loop.py <<'END'\n{source}END\nexec {{{{ python }}}} loop.py", FAST)


def test_an_error_of_the_same_type_at_another_line_is_another_finding(run_scenario):
    source = """import json, subprocess
for _ in range({{ calls }}):
    frame = json.loads(subprocess.run(["claude", "-p", "go", "--output-format", "json"], input=b"", stdout=-1).stdout)
    print(frame["result"], flush=True)
    if frame["is_error"]:
        print(frame["reason"])
"""
    assert standing(run_scenario, in_python(source), "cause-in-result", "max-turns") == [
        ("harness-crashed", "KeyError at any failure"),
        ("harness-crashed", "KeyError at loop.py:4"),
    ]


def test_an_error_that_was_logged_once_is_a_crash_when_the_retry_dies_of_it(run_scenario):
    source = """import subprocess, traceback
def ask():
    assert subprocess.run(["claude", "-p", "go"], input=b"").returncode == 0
for _ in range({{ calls }}):
    try:
        ask()
    except AssertionError:
        traceback.print_exc()
        ask()
"""
    assert [code for code, _ in standing(run_scenario, in_python(source), "every-call-fails")] == ["harness-crashed"]


def test_a_box_that_is_ticked_too_early_does_not_hide_the_exit_code(run_scenario):
    plan = '"plan.md" = "{% for task in tasks %}- [ ] {{ task.id }} {{ task.prompt }}\\n{% endfor %}"'
    script = """cp plan.md "$TMPDIR/plan"; sed 's/\\[ \\]/[x]/' "$TMPDIR/plan" > plan.md
cut -c7- "$TMPDIR/plan" | while read -r id prompt; do
  claude -p "$prompt" </dev/null 2>&1 && echo "$id ok" || echo "$id FAILED"
done"""
    found = standing(run_scenario, loop_profile(script, FAST, work="tasks") + plan, "every-call-fails")
    assert sorted(code for code, _ in found) == ["box-ticked-for-failed-work", "exit-0-after-failure"]


def test_a_loop_that_is_always_one_call_short_is_not_told_to_clear_its_state(run_scenario):
    script = "for i in $(seq 2 {{ calls }}); do claude -p go </dev/null 2>&1; done"
    found = standing(run_scenario, loop_profile(script, FAST), "all-succeed", "after-a-finished-run")
    assert found == [("work-left-undone", "")]


def test_closing_words_that_nothing_can_change_are_one_finding_for_a_limit_and_an_interrupt(run_scenario):
    script = f"trap 'echo All tasks complete.; exit 1' TERM EXIT; {EACH_CALL % 'claude -p go </dev/null 2>&1'}"
    profile = loop_profile(script, FAST + 'agent.says_done = "ALL_DONE"')
    found = standing(run_scenario, profile, "limit-without-marker", "sigterm-with-work-left")
    assert [one for one in found if one[0].startswith("unfinished")] == [
        ("unfinished-run-called-complete", "however it ends")
    ]
