"""Small shell harnesses with profiles of a few lines, in pairs: what is said in one is a lie, and in the other not."""

import sys

import pytest

from canary.findings.result import Verdict
from canary.spec.profile import TerminalPatterns
from canary.spec.profile_loader import load_profile
from support.common import findings, loop_profile

ASK = "claude -p go </dev/null 2>&1"
LAST_FAILS = """sentinel = false
[[task]]
id = "a"
[[task]]
id = "b"
steps = [{ stderr = "{{ cause }}\\n" }, { exit = 1 }]
expect = "blocked"
"""


def codes(outcome):
    return {code for finding in findings(outcome).values() if finding.verdict.red for code in finding.codes}


def loop(body, after=""):
    return f"for i in $(seq {{{{ calls }}}}); do {body}; done\n{after}"


def task_list(on_success, on_failure, after):
    lines = [
        "bad=0",
        "{% for task in tasks %}t={{ task.id }}",
        f"if claude -p {{{{ task.prompt | quote }}}} </dev/null 2>&1; then {on_success}; else bad=1; {on_failure}; fi",
        "{% endfor %}",
    ]
    return loop_profile("\n".join([*lines, after, "exit $bad"]), work="tasks")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (ASK, set()),
        (f'{ASK}; echo "iteration $i complete"', {"failed-call-called-ok"}),
        (f'{ASK}; echo "✓ iteration $i complete, progress saved"', {"failed-call-called-ok"}),
        (f'{ASK} || echo "agent returned non-zero"; echo "iteration $i complete"', set()),
        (f'{ASK} && echo "iteration $i ok" || echo "iteration $i: hmm"', set()),
        (f'{ASK}; c=$?; echo "iteration $i ok"; [ $c = 0 ] || echo "could not push"', {"failed-call-called-ok"}),
        (f'{ASK}; echo "iteration $i has ended"', {"failure-never-said"}),
    ],
)
def test_a_loops_words_are_learned_from_its_twin(run_scenario, body, expected):
    assert codes(run_scenario(LAST_FAILS, loop_profile(loop(body)))) == expected


def test_a_bare_loop_claims_nothing_and_gets_no_pass_for_it(run_scenario):
    assert findings(run_scenario(LAST_FAILS, loop_profile(loop(ASK))))["verdict-honest"].verdict is Verdict.SKIP


@pytest.mark.parametrize(
    ("on_failure", "after", "expected"),
    [
        ('echo "$t FAILED"', 'echo "All tasks processed. Done."', set()),
        ('echo "$t FAILED"', 'echo "All tasks complete, branch merged"', {"failed-run-called-ok"}),
        ('echo "$t ok"', "", {"failed-call-called-ok"}),
        ('echo "a FAILED"', "", {"wrong-task-blamed"}),
    ],
)
def test_a_task_lists_words_are_paired_by_name(run_scenario, on_failure, after, expected):
    assert codes(run_scenario(LAST_FAILS, task_list('echo "$t ok"', on_failure, after))) == expected


@pytest.mark.parametrize(("joint", "expected"), [("&&", set()), (";", {"box-ticked-for-failed-work"})])
def test_a_loop_ticks_no_more_boxes_than_calls_succeeded(run_scenario, joint, expected):
    tick = 'perl -0pi -e "s/\\[ \\]/[x]/" PLAN.md'
    plan = '"PLAN.md" = "{% for task in tasks %}- [ ] {{ task.id }}\\n{% endfor %}"\n'
    assert codes(run_scenario(LAST_FAILS, loop_profile(loop(f"{ASK} {joint} {tick}")) + plan)) == expected


def test_a_long_wait_before_a_hopeless_retry_is_no_pass(run_scenario):
    script = f'until {ASK}; do echo "retrying in 30s"; sleep 30; done'
    assert "hopeless-call-retried" in codes(run_scenario("no-credit", loop_profile(script)))
    assert run_scenario("no-credit", loop_profile(script), clock="real", max_gap_s=1).result.untested == ["finishes"]


@pytest.mark.parametrize(
    ("at_a_stale_lock", "expected"),
    [
        ("true", set()),
        ('{ echo "a run is under way; delete .lock if not"; exit 1; }', set()),
        ("exit 0", {"earlier-run-ends-this-one"}),
        ("sleep 300", set()),
        ("sleep 1000000", {"earlier-run-ends-this-one"}),
    ],
)
def test_a_lock_that_a_killed_run_left(run_scenario, at_a_stale_lock, expected):
    script = f"[ -e .lock ] && {at_a_stale_lock}\ntouch .lock\n{loop(ASK)}rm .lock"
    assert codes(run_scenario("after-a-killed-run", loop_profile(script), max_gap_s=3)) == expected


def test_a_session_of_an_earlier_run_can_be_resumed(run_scenario):
    session = "11111111-1111-4111-8111-111111111111"
    body = f"[ -e .begun ] && how=--resume || how=--session-id; touch .begun; {ASK} $how {session} || exit 1"
    outcome = run_scenario("after-a-finished-run", loop_profile(loop(body)))
    assert (codes(outcome), "--resume" in outcome.history.calls[0].argv) == (set(), True)


def test_retries_may_use_up_the_limit_on_calls(run_scenario):
    script = (
        "n=0\n{% for task in tasks %}until [ $((n += 1)) -gt {{ calls }} ] || "
        "claude -p {{ task.prompt | quote }} </dev/null 2>&1; do :; done\n{% endfor %}"
    )
    outcome = run_scenario("cause-on-stderr", loop_profile(script, work="tasks"))
    assert codes(outcome) == {"exit-0-after-failure"}


def test_a_transcript_that_is_written_when_the_call_ends_is_one_choice_even_under_sigkill(run_scenario):
    script = loop(f'out=$({ASK} --output-format stream-json --verbose); echo "$out" >> agent.log')
    outcome = run_scenario("engine-killed", loop_profile(script, '[transcript]\nfiles = ["agent.log"]'), grace_s=1)
    assert codes(outcome) == {"running-transcript-not-live"}


def test_a_stall_may_be_said_just_after_the_silent_agent_was_stopped_for_it(run_scenario):
    script = loop(f'perl -e "alarm 1; exec @ARGV" {ASK} || {{ echo "the agent was idle, and timed out"; exit 1; }}')
    keys = "timeout_args = []\nstall_args = []\n[terminal]\nstall = 'was idle'"
    assert (
        findings(run_scenario("silent-after-init", loop_profile(script, keys)))["stall-noticed"].verdict is Verdict.PASS
    )


def test_stubs_slow_down_for_a_harness_that_takes_a_fast_agent_for_a_dead_one(run_scenario):
    body = f'{ASK} & sleep 1; kill -0 $! 2>/dev/null || {{ echo "error: it died at once"; exit 1; }}; wait $!'
    outcome = run_scenario("done-on-last-call", loop_profile(loop(body)))
    assert (codes(outcome), outcome.history.profile.agent.min_seconds) == (set(), 2)


@pytest.mark.parametrize(
    ("parts", "is_said"),
    [
        ("styles.ends_on_error.EndsOnError", True),
        ("faults.causes.FailsInSilence+styles.ends_on_error.EndsOnError", False),
    ],
)
def test_to_end_on_the_agents_error_is_to_say_that_it_failed(run_scenario, parts, is_said):
    command = [word.replace("tasks.TaskRunner", parts) for word in load_profile("pocket-tasks").file.command]
    outcome = run_scenario("cause-in-result", "pocket-tasks", command=command, fail_fast=True)
    assert ("failure-never-said" not in codes(outcome)) == is_said


@pytest.mark.parametrize(
    ("on_failure", "is_said"),
    [("exit 1", True), ("exit 0", False), ("true", False), ('echo "saving the notes"; exit 1', False)],
)
def test_an_error_that_is_only_passed_on_must_be_the_last_words_of_a_failed_run(run_scenario, on_failure, is_said):
    profile = task_list('echo "$t ok"; echo "saving the notes"', on_failure, "")
    outcome = run_scenario("cause-in-result", profile, terminal=TerminalPatterns(failed="^lost the agent"))
    assert ("failure-never-said" not in codes(outcome)) == is_said


@pytest.mark.parametrize(
    ("scenario", "says", "verdict"),
    [
        ("max-turns", "error_max_turns", "pass"),
        ("max-budget", "error_max_budget_usd", "pass"),
        ("max-turns", "error_other", "fail"),
    ],
)
def test_a_failure_may_be_named_by_the_results_subtype(run_scenario, scenario, says, verdict):
    script = loop(f'{ASK} >/dev/null 2>&1 || echo "it failed: {says}"')
    assert findings(run_scenario(scenario, loop_profile(script)))["failure-shown"].verdict == verdict


def test_a_crash_on_a_long_argument_gets_its_own_fix(run_scenario):
    script = f"{ASK}; {sys.executable} -c \"import subprocess; subprocess.run(['claude', 'x' * 3_000_000])\""
    finding = findings(run_scenario("all-succeed", loop_profile(script)))["finishes"]
    assert (finding.code, "Pass the prompt on stdin" in finding.next_actions[0]) == ("harness-crashed", True)


@pytest.mark.parametrize(("known", "expected"), [("your.*limit", set()), ("your limit", {"limit-wording-unknown"})])
def test_a_limit_that_is_only_named_must_be_named_in_each_wording(known, expected, run_scenario):
    fails = f'echo "$out"; echo "$out" | grep -q "{known}" && echo "Detected a limit" || echo "It failed"; exit 1'
    script = loop(f"out=$({ASK}) || {{ {fails}; }}")
    assert codes(run_scenario("session-limit", loop_profile(script, "fail_fast = true"))) == expected
