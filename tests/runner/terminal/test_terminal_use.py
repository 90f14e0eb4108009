"""Harnesses that use the terminal as real programs do, and the way in which they are started."""

import shlex
import sys

import pytest

from canary.findings.result import Verdict
from support.common import findings, loop_profile, red

CALL = "claude -p go </dev/null"
FAILS_ONCE = (
    'sentinel = false\n[[task]]\nid = "a"\nsteps = [{ stderr = "{{ cause }}\\n" }, { exit = 1 }]\nexpect = "blocked"\n'
)
PRELUDE = """import os, subprocess, sys, termios, time, tty
def call():
    done = subprocess.run(["claude", "-p", "go"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()
"""
CURSES = """import curses
def main(window):
    window.box()
    for number in range({{ calls }}):
        window.addstr(1 + number, 2, "call " + "=" * 20 + " " + call())
        window.refresh()
print("before", flush=True)
curses.wrapper(main)
print("after")
"""
RICH = """from rich.live import Live
from rich.panel import Panel
print("before", flush=True)
with Live(Panel("starting"), screen=%s, transient=True, auto_refresh=False) as live:
    said = []
    for number in range({{ calls }}):
        said.append(call())
        live.update(Panel("\\n".join(said)), refresh=True)
print("after")
"""


def python(source):
    return f"exec {sys.executable} -c {shlex.quote(PRELUDE + source)}"


def screen(outcome):
    return [line.text for line in outcome.history.seen.last_snapshot.lines]


@pytest.mark.parametrize(
    ("source", "is_alternate"),
    [(CURSES, True), (RICH % True, True), (RICH % False, False)],
    ids=["curses", "full", "inline"],
)
def test_a_dashboard_is_seen_while_it_is_up_and_leaves_the_main_screen_as_it_was(run_scenario, source, is_alternate):
    outcome = run_scenario("cause-on-stderr", loop_profile(python(source)), io="pty")
    assert findings(outcome)["failure-live"].verdict is Verdict.PASS
    assert screen(outcome) == ["before", "after"]
    cause = outcome.history.tasks[0].cause
    assert any(cause in line.text for line in outcome.history.seen.vanished) == is_alternate


def test_a_query_is_answered_on_a_pty(run_scenario):
    source = 'tty.setcbreak(0); os.write(1, b"abc\\x1b[6n"); print("", os.read(0, 99)[2:].decode()); call()'
    assert screen(run_scenario(FAILS_ONCE, loop_profile(python(source)), io="pty")) == ["abc 1;4R"]


@pytest.mark.parametrize(("io", "modes"), [("pty", ""), ("pty", "tty.setcbreak(0)"), ("pipe", "")])
def test_answers_that_nobody_reads_neither_show_nor_block(run_scenario, io, modes):
    count = 50_000 if modes else 20  # Only without line editing does a terminal's input fill up.
    source = f'{modes}\nprint("a" + "\\x1b[6n\\x1b]11;?\\a" * {count}, flush=True); call(); print("b")'
    outcome = run_scenario(FAILS_ONCE, loop_profile(python(source)), io=io)
    assert (screen(outcome), outcome.history.seen.ending) == (["a", "b"], "exited")


def test_the_harness_leads_the_foreground_group_and_not_the_session_also_after_a_restart(run_scenario):
    source = 'print(os.tcgetpgrp(os.open("/dev/tty", 0)) == os.getpid() != os.getsid(0), flush=True); call()'
    scenario = """sentinel = false
[[task]]
id = "a"
steps = [{ hold = true, then = ["sigkill", "restart"] }]
[[task]]
id = "b"
"""
    outcome = run_scenario(scenario, loop_profile(python(source), 'restart = ["sh", "loop.sh"]'), io="pty")
    assert screen(outcome) == ["True", "True"]


@pytest.mark.parametrize("io", ["pty", "pipe"])
def test_a_logger_that_is_far_behind_is_heard_out(run_scenario, io):
    logger = 'while read -r line; do sleep 0.05; echo "$line"; done'
    script = f"mkfifo log; ({logger}) <log & exec >log 2>&1; seq 20; {CALL}"
    outcome = run_scenario(FAILS_ONCE, loop_profile(script), io=io, grace_s=30)
    assert "failure-shown" not in red(outcome)


def test_a_straggler_that_never_stops_printing_gets_only_the_grace(run_scenario):
    script = f"while sleep 0.05; do echo tick; done & {CALL}"
    assert run_scenario(FAILS_ONCE, loop_profile(script), io="pty", grace_s=0.6).history.seen.ending == "exited"


def test_death_by_a_signal_is_the_exit_code(run_scenario):
    assert run_scenario(FAILS_ONCE, loop_profile(f"{CALL}; kill -TERM 0"), io="pty").history.seen.exit_code == -15
