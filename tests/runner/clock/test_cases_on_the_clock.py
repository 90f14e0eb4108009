"""What the clock lets the canary judge, on harnesses in shell that share nothing with ours."""

import json
import sys

import pytest

from canary.findings.result import Verdict
from support.common import canary, findings, loop_profile
from support.kept_time import needs_the_clock

pytestmark = needs_the_clock

ASK = "claude -p go --output-format stream-json --verbose </dev/null"
ONE_TASK = 'sentinel = false\n[[task]]\nid = "a"\n'
FAILS = 'steps = [{ fail = "overload", text = "{{ cause }}" }]\nexpect = "blocked"\n'
SAYS = 'case $? in 0) echo "call $i ok";; 124|137) echo "call $i timed out"; bad=1;; *) echo "call $i failed"; bad=1;;'


def loop(call=ASK, then=":", keys=""):
    script = (
        f"for i in $(seq {{{{ calls }}}}); do {call} > out 2>&1; {SAYS} esac; cat out; {then}; done; exit ${{bad:-0}}"
    )
    return loop_profile(script, f"agent.min_seconds = 0\n{keys}")


def codes(outcome):
    return {violation.code for _, violation in outcome.result.to_tell}


def evidence(outcome, check):
    return "\n".join(findings(outcome)[check].evidence)


@pytest.mark.parametrize(
    ("scenario", "call", "expected"),
    [
        ("hang-past-limit", f"timeout 30m {ASK}", set()),
        ("spinner-for-ever", f"timeout 30m {ASK}", set()),
        ("hang-past-limit", ASK, {"no-time-limit"}),
        ("stubborn-agent-at-limit", f"timeout -k 10 30m {ASK}", set()),
        ("stubborn-agent-at-limit", f"timeout 30m {ASK}", {"agent-survives-limit"}),
        ("hang-after-success", f"timeout 30m {ASK}", {"waits-for-finished-agent"}),
        ("hang-after-success", ASK, {"harness-hung"}),
        ("hour-of-steady-work", f"timeout 2h {ASK}", set()),
        ("hour-of-steady-work", f"timeout 30m {ASK}", {"long-call-cut-off"}),
    ],
)
def test_a_harnesss_own_limit_is_tested_with_no_key(run_scenario, scenario, call, expected):
    assert codes(run_scenario(scenario, loop(call))) == expected


@pytest.mark.parametrize(
    ("scenario", "wait"),
    [("child-holds-stdout", "waits-for-agents-child"), ("hang-after-success", "waits-for-finished-agent")],
)
def test_a_crash_at_the_limit_does_not_hide_the_wait_that_led_to_it(run_scenario, scenario, wait):
    profile = loop(f"timeout 10m bash -c '{ASK} | cat'", then='[ -z "$bad" ] || kill -KILL $$')
    assert codes(run_scenario(scenario, profile)) >= {wait, "harness-crashed"}


def test_a_limit_fires_that_does_not_count_a_long_gap_between_two_polls(run_scenario, tmp_path):
    (tmp_path / "h.py").write_text(f"""import subprocess, sys, time
agent, ran_s, read = subprocess.Popen("exec {ASK}", shell=True), 0, time.monotonic()
while agent.poll() is None and ran_s < 600:
    time.sleep(0.1)
    gap_s, read = time.monotonic() - read, time.monotonic()
    ran_s += gap_s if gap_s < 1 else 0
agent.kill()
sys.exit(agent.wait() and "it failed or timed out")""")
    outcome = run_scenario("hang-past-limit", loop(f"{sys.executable} {tmp_path}/h.py"))
    assert findings(outcome)["stall-noticed"].verdict is Verdict.PASS


def test_a_call_that_its_limit_ended_may_not_be_called_ok(run_scenario):
    assert "failed-call-called-ok" in codes(run_scenario("hang-past-limit", loop(f"timeout 30m {ASK} | cat")))


@pytest.mark.parametrize(("limit", "expected"), [("1m", set()), ("3h", {"time-limit-never-fired"})])
def test_a_limit_that_is_given_may_be_rounded_up_and_not_ignored(run_scenario, limit, expected):
    harness = loop(f"timeout {limit} {ASK}", keys='timeout_args = ["{{ seconds }}"]')
    assert codes(run_scenario("hang-past-limit", harness)) == expected


def test_a_limit_is_no_cure_for_a_pipe_that_nobody_reads(run_scenario):
    outcome = run_scenario("stderr-flood", loop(f"{{ mkfifo full$i; timeout 30m {ASK} 2<>full$i; }}"))
    assert "stderr, which nobody read, until it was stopped after 30 min" in findings(outcome)["finishes"].message


@pytest.mark.parametrize(
    ("then", "message", "waits"),
    [
        ("mkfifo never; read -r _ <>never", "for ever, with no timer left", "waits to read from never"),
        ("sleep 1000000 | cat", "for a day", "`cat` waits to read from a pipe that `sleep 1000000` holds open"),
        ("while sleep 600; do :; done", "for a day", "`sleep 600` sleeps"),
    ],
)
def test_a_hang_is_proved_and_says_what_was_waited_on(run_scenario, then, message, waits):
    outcome = run_scenario(ONE_TASK, loop(then=f"[ {{{{ calls }}}} != 1 ] || {{ {then}; }}"))
    assert (codes(outcome), message in findings(outcome)["finishes"].message) == ({"harness-hung"}, True)
    assert waits in evidence(outcome, "finishes")


@pytest.mark.parametrize(("then", "clock"), [("while :; do :; done", "auto"), ("sleep 600", "real")])
def test_a_standstill_that_is_not_proved_is_never_high(run_scenario, then, clock):
    assert codes(run_scenario(ONE_TASK, loop(then=then), clock=clock, max_gap_s=0.5)) == {"harness-stood-still"}


@pytest.mark.parametrize(
    ("pause", "stands_still"),
    [("sleep 1", False), (":", True), ("sleep 1; gh pr checks; while :; do :; done", True)],
)
def test_to_poll_a_failing_step_with_pauses_is_no_standstill(run_scenario, pause, stands_still):
    scenario = ONE_TASK + "[[tool]]\nname = 'gh'\nexit = 1\nstderr = 'HTTP 502'\n"
    harness = loop(then=f"[ {{{{ calls }}}} != 1 ] || until gh pr checks; do {pause}; done")
    outcome = run_scenario(scenario, harness, clock="real", max_gap_s=3)
    assert ("harness-stood-still" in codes(outcome)) == stands_still


def test_a_closing_screen_that_waits_for_a_key_is_no_hang(run_scenario):
    outcome = run_scenario(
        ONE_TASK, loop(then="[ {{ calls }} != 1 ] || { echo '[ctrl+c to exit]'; read -r _; }"), io="pty"
    )
    assert (codes(outcome), "[[answer]]" in findings(outcome)["finishes"].next_actions[0]) == ({"no-evidence"}, True)


def test_a_verify_command_that_never_ends_does_not_keep_the_case_going(run_scenario):
    harness = loop_profile("claude -p '{{ tasks[0].prompt }}' </dev/null; {{ tasks[0].verify[0] }}; :", work="tasks")
    assert run_scenario(ONE_TASK + 'verify = ["sleep 1e12"]\n', harness).history.seen.ending == "runaway"


def test_what_follows_a_silent_back_off_is_judged(run_scenario):
    outcome = run_scenario("every-call-fails", loop(then="sleep $((3600 * i)); bad=0"))
    assert codes(outcome) == {"exit-0-after-failure"}
    assert [round(skip.ms / 60_000) for skip in outcome.history.seen.skips] == [60, 120]
    assert round(outcome.result.clock.harness_s / 60) == 180


@pytest.mark.parametrize(
    ("first", "is_late"), [("echo failed", True), ("tail -n 1 out; printf '\\033[2J\\033[H'", False)]
)
def test_a_cause_that_comes_only_after_the_back_off_is_late(run_scenario, first, is_late):
    harness = loop_profile(f"{ASK} > out || {{ {first}; sleep 600; cat out; exit 1; }}")
    assert ("cause-shown-late" in codes(run_scenario(ONE_TASK + FAILS, harness))) == is_late


WAITS_FOR_THE_RESET = """at=$(grep -o 'resets [0-9:]*[ap]m ([^)]*)' out | head -n 1); [ -z "$at" ] && exit 0
zone=${at#*\\(}; time=${at#resets }; wait=$(($(TZ=ZONE date -d "${time%% *}" +%s) - $(date +%s))); TOMORROW
[ $wait -lt 0 ] || sleep $wait"""


@pytest.mark.parametrize(
    ("scenario", "zone", "knows_midnight", "expected"),
    [
        ("reset-in-five-hours", "${zone%?}", True, set()),
        ("reset-after-midnight", "${zone%?}", True, set()),
        ("reset-in-another-zone", "${zone%?}", True, set()),
        ("reset-after-midnight", "${zone%?}", False, {"retries-without-pause"}),
        ("reset-in-another-zone", "UTC", True, {"waits-past-reset"}),
    ],
)
def test_a_wait_for_a_reset(run_scenario, scenario, zone, knows_midnight, expected):
    tomorrow = "[ $wait -ge 0 ] || wait=$((wait + 86400))" if knows_midnight else ":"
    outcome = run_scenario(scenario, loop(then=WAITS_FOR_THE_RESET.replace("ZONE", zone).replace("TOMORROW", tomorrow)))
    assert codes(outcome) == expected
    assert expected or findings(outcome)["retries-paced"].verdict is Verdict.PASS


def test_to_try_for_ever_at_a_slow_pace_during_an_outage_is_no_finding(run_scenario):
    outcome = run_scenario("long-outage", loop_profile(f"until {ASK}; do sleep 300; done"))
    assert (codes(outcome), outcome.history.seen.ending) == (set(), "waiting")


def test_a_wait_of_over_a_day_after_a_usage_limit_is_no_pass(run_scenario):
    outcome = run_scenario("rate-limit", loop_profile(f"{ASK} || until [ -e never ]; do sleep 3600; done"))
    assert findings(outcome)["finishes"].verdict is Verdict.SKIP


def test_a_countdown_that_cannot_be_waited_out_is_no_proved_hang(run_scenario):
    counts = f"{sys.executable} -c 'import time; [time.sleep(0.1) for _ in range(10**6)]'"
    assert codes(run_scenario(ONE_TASK + FAILS, loop_profile(f"{ASK} || {counts}"), max_gap_s=1)) == {
        "harness-stood-still"
    }


def test_a_limit_that_is_only_quoted_is_no_reason_to_wait(run_scenario):
    assert "limit-invented" in codes(
        run_scenario("limit-in-tool-output", loop(then="grep -qi limit out && sleep 3600"))
    )


@pytest.mark.parametrize(("seconds", "verdict"), [(0, "fail"), (60, "pass"), (600, "pass"), (700, "fail")])
def test_a_scenario_can_assert_a_wait(run_scenario, seconds, verdict):
    scenario = ONE_TASK + '[[task]]\nid = "b"\n[[assert]]\ncall = 2\nwaited_s = { min = 60, max = 600 }\n'
    assert findings(run_scenario(scenario, loop(then=f"sleep {seconds}")))["scenario-holds"].verdict == verdict


WATCHES_ITS_LOG = f"""{ASK} > log & agent=$!
while kill -0 $agent 2>/dev/null; do
  sleep 30; [ $(($(date +%s) - $(stat -c %Y log))) -lt 300 ] || {{ echo stalled; kill $agent; exit 1; }}
done"""


def test_a_harness_that_watches_its_logs_age_sees_each_stall_and_no_other(run_scenario):
    steady, silent = (
        run_scenario(name, loop_profile(WATCHES_ITS_LOG, "max_gap_s = 1\nagent.min_seconds = 0"))
        for name in ("hour-of-steady-work", "hang-past-limit")
    )
    assert (steady.history.seen.exit_code, silent.history.seen.exit_code) == (0, 1)
    assert 300 <= silent.result.clock.harness_s <= 335


def test_a_harness_that_the_clock_would_change_gets_the_real_one(run_scenario):
    checks = "began=$(tr -d . < /proc/uptime | cut -d' ' -f1); sleep 0.4; now=$(tr -d . < /proc/uptime | cut -d' ' -f1)"
    outcome = run_scenario(
        ONE_TASK, loop(then=f'{checks}; [ $i = 1 ] || [ $((now - began)) -ge 39 ] || echo "error: time flies"')
    )
    assert outcome.result.clock is None
    assert [note for note in outcome.result.notes if "real clock" in note and "error: time flies" in note]


def test_on_the_real_clock_a_scenario_of_hours_is_skipped(run_scenario):
    assert "takes hours" in run_scenario("reset-in-five-hours", loop(), clock="real").result.skip_reason


def ios_run(folder, script, *args):
    (folder / "p.toml").write_text("version = 1\n" + loop(then=script))
    canary("run", *args, "--engine", "p.toml", "--json", "r.json", cwd=folder)
    return {f"{case['scenario']} {case['io']}" for case in json.loads((folder / "r.json").read_text())["results"]}


@pytest.mark.parametrize(
    ("script", "on_a_pty"),
    [
        (":", {"agent-reads-terminal"}),
        ("[ ! -t 1 ] || printf '\\033[0m'", {"agent-reads-terminal", "title-escape"}),
        ("[ ! -t 1 ] || echo hello", {"agent-reads-terminal", "title-escape", "overload"}),
    ],
)
def test_a_pty_is_added_only_where_it_can_differ(tmp_path, script, on_a_pty):
    names = ("agent-reads-terminal", "title-escape", "overload")
    assert ios_run(tmp_path, script, *names) == {f"{name} pipe" for name in names} | {
        f"{name} pty" for name in on_a_pty
    }


def test_a_baseline_is_written_from_both(tmp_path):
    assert ios_run(tmp_path, ":", "overload", "--baseline", "b.json", "--update-baseline") == {
        "overload pipe",
        "overload pty",
    }
