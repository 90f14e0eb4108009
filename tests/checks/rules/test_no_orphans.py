"""What a `run` step leaves running is looked for before the canary ends it."""

from canary.findings.result import Verdict
from support.common import findings, loop_profile, only_linux, red

LEAVES_A_CHILD = """sentinel = false
[[task]]
id = "a"
steps = [{ run = "sleep 600 >/dev/null 2>&1 & echo $! > kid.pid" }]
[[assert]]
command = '! kill -0 "$(cat kid.pid)"'
"""
ASK, FAST = "claude -p go </dev/null", "agent.min_seconds = 0\ngrace_s = 0.5"

pytestmark = only_linux("elsewhere, an orphan may show no sign of whose it is")


def test_a_child_that_lives_on_fails_the_check_and_the_users_own_assertion(run_scenario):
    checks = findings(run_scenario(LEAVES_A_CHILD, loop_profile(ASK, FAST)))
    assert (checks["no-orphans"].codes, checks["scenario-holds"].codes) == (["idle-child-left"], ["assertion-failed"])


def test_one_that_the_harness_has_ended_passes_both(run_scenario):
    ends_it = "kid=$(cat kid.pid) && kill $kid && while kill -0 $kid 2>/dev/null; do sleep 0.05; done; true"
    outcome = run_scenario(LEAVES_A_CHILD, loop_profile(f"{ASK}; {ends_it}", FAST))
    assert (red(outcome), findings(outcome)["no-orphans"].verdict) == ({}, Verdict.PASS)
