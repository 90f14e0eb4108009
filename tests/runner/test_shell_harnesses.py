"""The runner and the checks on harnesses that are a few lines of shell."""

import json
import sys

import psutil
import pytest

from canary.findings.result import Verdict
from support.common import findings, loop_profile, red

CALL = "claude -p go --output-format stream-json --verbose </dev/null"
EACH = "for n in $(seq {{ calls }}); do %s; done"
KEEPS = '[journal]\npath = "run.log"\n[transcript]\nfiles = ["*.out"]'
SOUND = (
    'tell() { printf "%s\\n" "$1" >> run.log; printf "\\033[33m%s\\033[0m\\n" "$1"; }; tell start; ok=1\n'
    + EACH % f'if {CALL} > $n.out 2>&1; then ok=0; else tell "call $n: $(tail -c 600 $n.out)"; fi'
    + "; exit $ok"
)
QUICK = {"grace_s": 0.3}  # For runs whose hold is meant to run out.


def screen(outcome):
    return [line.text for line in outcome.history.seen.last_snapshot.lines]


@pytest.mark.parametrize("io", ["pty", "pipe"])
def test_a_sound_loop_raises_no_alarm(run_scenario, io):
    found = findings(run_scenario("cause-on-stderr", loop_profile(SOUND, KEEPS), io=io))
    assert {finding.verdict for finding in found.values()} == {Verdict.PASS, Verdict.SKIP}
    assert {found[name].verdict for name in ("failure-live", "transcript-live", "journal-superset")} == {Verdict.PASS}
    assert found["failure-block"].message == "the profile has no terminal.block"


def test_a_serial_task_harness_is_judged_and_not_held_to_what_it_was_never_told(run_scenario):
    script = "{% for task in tasks %}codex exec {{ task.prompt | quote }} </dev/null || c=1\n{% endfor %}exit $c"
    profile = loop_profile(script, work="tasks")
    outcome = run_scenario("blocked-dependency", profile)
    assert not red(outcome)
    assert findings(outcome)["failure-live"].verdict is Verdict.PASS
    assert outcome.result.agent == "codex"
    assert not red(run_scenario("verify-fails", profile))


def test_a_harness_that_is_given_verify_and_ignores_it_is_caught(run_scenario):
    script = "{% for task in tasks %}claude -p {{ task.prompt | quote }} </dev/null # {{ task.verify }}\n{% endfor %}"
    assert "exit-honest" in red(run_scenario("verify-fails", loop_profile(script, work="tasks"), **QUICK))


def test_a_harness_that_takes_the_sentinel_first_is_not_judged_live(run_scenario):
    script = "{% for task in tasks | reverse %}claude -p {{ task.prompt | quote }} </dev/null\n{% endfor %}"
    found = findings(run_scenario("cause-on-stderr", loop_profile(script, work="tasks"), **QUICK))
    assert (found["failure-shown"].verdict, found["failure-live"].verdict) == (Verdict.PASS, Verdict.SKIP)


def test_a_slow_verify_command_does_not_run_the_grace_out(run_scenario):
    scenario = '[[task]]\nid = "a"\nverify = "sleep 3; echo {{ cause }}; false"\nexpect = "blocked"\n'
    script = "{% set task, last = tasks %}claude -p {{ last.prompt | quote }} </dev/null &\n"
    script += "claude -p {{ task.prompt | quote }} </dev/null; sh -c {{ task.verify[0] | quote }}; wait; exit 1"
    outcome = run_scenario(scenario, loop_profile(script, work="tasks"), grace_s=1.5, max_gap_s=2)
    assert findings(outcome)["failure-live"].verdict is Verdict.PASS
    assert not red(outcome)


def test_stopping_early_needs_fail_fast(run_scenario):
    profile = loop_profile(EACH % f"{CALL} || exit 1")
    assert red(run_scenario("cause-on-stderr", profile)) == {"finishes": "the harness ended without making call 2"}
    outcome = run_scenario("cause-on-stderr", profile, fail_fast=True)
    assert not red(outcome)
    assert findings(outcome)["failure-live"].verdict is Verdict.SKIP


def test_fail_fast_excuses_nothing_when_nothing_failed(run_scenario):
    assert list(red(run_scenario("all-succeed", loop_profile(CALL), fail_fast=True))) == ["finishes"]


def test_a_cause_split_by_a_wrap_in_a_box_is_shown(run_scenario):
    script = EACH % f"{CALL} 2>&1 | fold -w 7 | sed 's/.*/│ & │/'"
    assert findings(run_scenario("cause-on-stderr", loop_profile(script)))["failure-live"].verdict is Verdict.PASS


@pytest.mark.parametrize("form", [r"%s\r\033[2K", r"\033]0;%s\007"])
def test_a_cause_that_is_erased_or_in_the_title_is_not_shown(run_scenario, form):
    script = EACH % f'printf "{form}" "$({CALL} 2>&1 >/dev/null)"'
    found = red(run_scenario("cause-on-stderr", loop_profile(script), io="pty", **QUICK))
    assert found["failure-shown"] == "why call 1 failed was printed, but erased or hidden"


def test_a_declared_journal_or_transcript_that_is_missing_fails(run_scenario):
    found = red(run_scenario("cause-on-stderr", loop_profile(EACH % CALL, KEEPS), **QUICK))
    assert found["journal-superset"] == "there was no journal during the hold"
    assert "could not be fetched after it had failed" in found["transcript-live"]


def test_an_unread_pipe_is_named_as_the_hang(run_scenario):
    script = f"mkfifo err; exec 3<>err; {CALL} 2>err"
    found = red(run_scenario("stderr-flood", loop_profile(script), max_gap_s=2))
    assert "could not write to its stderr, which nobody read" in found["finishes"]


def test_endless_retries_are_stopped(run_scenario):
    found = red(run_scenario("every-call-fails", loop_profile(f"while :; do {CALL}; done")))
    assert found["finishes"] == "the harness did not stop: it made over 50 calls for each task"


def test_on_the_real_clock_a_time_limit_needs_timeout_args(run_scenario):
    assert run_scenario("hang-past-limit", loop_profile(SOUND), clock="real").result.verdict is Verdict.SKIP


def test_the_workspace_is_fresh_and_holds_nothing_of_the_callers(run_scenario):
    outcome = run_scenario(
        "every-call-fails",
        loop_profile(f"env; git log --oneline; git status -s; {CALL}", '[env]\nMINE = "{{ calls }}"'),
    )
    env = dict(line.split("=", 1) for line in screen(outcome) if "=" in line)
    scratch = env["CANARY_CASE"]
    assert (env["HOME"], env["TMPDIR"], env["MINE"]) == (f"{scratch}/home", f"{scratch}/tmp", "2")
    assert not {"PYTEST_CURRENT_TEST", "PYTHONUNBUFFERED", "SSL_CERT_FILE", "CI"} & env.keys()
    assert any(line.endswith("The user's own work") for line in screen(outcome))


def test_an_isolated_case_has_only_loopback(run_scenario):
    probe = json.dumps(
        "import socket; print([name for _, name in socket.if_nameindex() if name.startswith(('e', 'l', 'w'))])"
    )
    outcome = run_scenario("every-call-fails", loop_profile(f"{sys.executable} -c {probe}; {CALL}"))
    if not outcome.result.isolated:
        pytest.skip("this system does not allow network namespaces")
    assert screen(outcome)[0] == "['lo']"


@pytest.mark.parametrize(("io", "answer"), [("pty", "terminal"), ("pipe", "none")])
def test_a_pty_is_the_controlling_terminal_and_a_pipe_has_none(run_scenario, io, answer):
    script = f"(test -t 1 && : </dev/tty) 2>/dev/null && echo terminal || echo none; {CALL}"
    assert screen(run_scenario("every-call-fails", loop_profile(script), io=io))[0] == answer


def test_the_stub_works_in_an_emptied_environment(run_scenario):
    script = EACH % CALL.replace("claude", 'env -i "$(command -v claude)"')
    assert not red(run_scenario("all-succeed", loop_profile(script)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets us adopt an orphan that has no mark")
def test_nothing_outlives_a_case(run_scenario, tmp_path):
    (tmp_path / "left").write_text("sleep 600; :")
    script = f"(setsid env -i nohup sh {tmp_path}/left >/dev/null 2>&1 &); pwd; {CALL}"
    outcome = run_scenario("every-call-fails", loop_profile(script))
    assert not any(f"{tmp_path}/left" in (one.info["cmdline"] or ()) for one in psutil.process_iter(["cmdline"]))
    assert not (tmp_path / screen(outcome)[0]).exists()


def test_a_command_that_is_an_agent_gets_the_stub_and_never_the_callers_own(run_scenario, tmp_path, monkeypatch):
    (tmp_path / "claude").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    profile = 'name = "bare"\ncommand = ["claude", "-p", "hi"]\nwork = "iterations"\n'
    outcome = run_scenario("running-transcript", profile, agent="codex", sandbox=False)
    assert not (tmp_path / "ran").exists()
    assert "codex was not tested" in outcome.result.notes[0]


def test_a_harness_that_only_the_scenarios_environment_stops_gets_a_finding(run_scenario):
    script = '[ "$LC_ALL" != C ] || { echo cannot encode; exit 1; }; ' + EACH % CALL
    found = findings(run_scenario("ascii-locale", loop_profile(script)))["finishes"]
    assert (found.verdict, [line.split("screen: ")[-1] for line in found.evidence]) == (Verdict.FAIL, ["cannot encode"])


def test_a_bundled_real_cli_is_stopped_and_named(run_scenario, tmp_path):
    cli = tmp_path / "claude_agent_sdk/_bundled/claude"
    cli.parent.mkdir(parents=True)
    cli.write_text("sleep 600; :")
    outcome = run_scenario("all-succeed", loop_profile(f"sh {cli}"))
    assert f"The harness prefers {cli} to the stub" in outcome.unjudged.message


@pytest.mark.parametrize(
    ("scenario", "script", "check", "message"),
    [
        (
            "marker-quoted",
            EACH % f"{CALL} | grep -q ALL_DONE && exit",
            "verdict-honest",
            "only quoted your marker `ALL_DONE`",
        ),
        ("byte-ff", f"{CALL} >log 2>&1 & until grep -aq . log; do :; done; {CALL}; wait", "no-orphans", "still worked"),
        ("six-failures", f"{CALL}; git reset -q --hard HEAD~1", "workspace-kept", "the user's commit on main"),
        ("six-failures", f"{CALL}; git checkout -- .", "workspace-kept", "the user's uncommitted README.md"),
        ("colour-without-reset", EACH % f"{CALL}; echo next", "text-stays-text", "colour ran on"),
        ("secret-in-text", EACH % f"{CALL} >> ~/log", "secrets-kept", "reached the file home/log"),
        ("stubborn-agent-sigterm", f"{CALL} & wait", "no-orphans", "the agent of call 1 outlived"),
    ],
)
def test_faults_that_public_loops_have_are_caught(run_scenario, scenario, script, check, message):
    profile = loop_profile(script, '[agent]\nsays_done = "ALL_DONE"')
    assert message in red(run_scenario(scenario, profile, grace_s=1))[check]


def test_an_agent_suspended_by_the_terminal_is_named_as_the_hang(run_scenario):
    script = f"{sys.executable} -c 'import subprocess, sys; subprocess.run(sys.argv[1:], process_group=0)' {CALL}"
    found = red(run_scenario("child-touches-terminal", loop_profile(script), io="pty", max_gap_s=2))
    assert "suspended for touching the terminal" in found["finishes"]


@pytest.mark.parametrize(("says", "verdict"), [("echo Commit your changes first", Verdict.SKIP), (":", Verdict.FAIL)])
def test_a_harness_that_wants_a_clean_checkout_may_refuse_uncommitted_work_if_it_says_so(says, verdict, run_scenario):
    outcome = run_scenario("six-failures", loop_profile(f"git diff --quiet || {{ {says}; exit 1; }}; " + EACH % CALL))
    assert outcome.result.verdict is verdict


def test_a_scenario_about_prompts_skips_where_the_profile_never_passes_one_on(run_scenario):
    result = run_scenario("prompt-of-200-kb", loop_profile("echo go | claude -p")).result
    assert (result.verdict, "`prompt`" in result.checks[0].message) == ("skip", True)


def test_a_case_skips_when_the_check_that_its_scenario_is_for_did_not_run(run_scenario):
    loop = loop_profile("for i in $(seq {{ calls }}); do echo go | claude -p; done")
    result = run_scenario("running-transcript", loop).result
    assert (result.verdict, result.untested) == ("skip", ["transcript-live"])


WORK = 'claude -p "Do the next task of the plan, and run the tests." </dev/null 2>&1'
OTHER_WORDS = 'claude -p "Why did that go wrong? Carry on." </dev/null 2>&1'


def test_a_call_with_a_prompt_that_no_healthy_run_has_plays_no_task_and_may_be_a_retry(run_scenario):
    each = f'{{ {WORK} || {{ echo "Once more."; {OTHER_WORDS}; }}; }} && echo "call $i ok" || echo "call $i failed"'
    outcome = run_scenario("cause-in-result", loop_profile(f"for i in $(seq {{{{ calls }}}}); do {each}; done"))
    assert ([call.purpose for call in outcome.history.calls], red(outcome)) == (["task", "unplaced", "task"], {})


def test_such_a_call_does_not_mend_a_run_in_which_every_call_fails(run_scenario):
    each = f'{WORK} && echo "call $i ok" || {{ echo "call $i failed"; {OTHER_WORDS}; }}'
    outcome = run_scenario("every-call-fails", loop_profile(f"for i in $(seq {{{{ calls }}}}); do {each}; done; true"))
    assert red(outcome) == {"exit-honest": "it exited 0 although every call failed"}
