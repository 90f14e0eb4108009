"""The canary's own limits run out while a case is idle, and not while it works."""

import json
import sys

import pytest

from support.common import findings, loop_profile
from support.kept_time import needs_the_clock

pytestmark = needs_the_clock

ASK = "claude -p go --output-format stream-json --verbose </dev/null"
ONE_TASK = 'sentinel = false\n[[task]]\nid = "a"\n'
# It keeps a core busy for a time on the clock, however fast or loaded the machine is.
WORK = "import time\ndef work(seconds):\n  end = time.monotonic() + seconds\n  while time.monotonic() < end: pass\n"
DELAYS = {"works": "work(1.5)", "sleeps": "time.sleep(20)"}


@pytest.fixture
def python(tmp_path):
    def command(source):
        (tmp_path / "program.py").write_text(WORK + source)
        return f"{sys.executable} {tmp_path}/program.py"

    return command


@pytest.mark.parametrize(("delay", "verdict"), [("works", "pass"), ("sleeps", "unknown")])
def test_an_asserted_command(run_scenario, python, delay, verdict):
    scenario = f"{ONE_TASK}[[assert]]\ncommand = {json.dumps(python(DELAYS[delay]))}\n"
    outcome = run_scenario(scenario, loop_profile(ASK, "max_gap_s = 1"))
    assert findings(outcome)["scenario-holds"].verdict == verdict


def test_the_time_that_assertions_take_is_no_wait_of_the_harness(run_scenario):
    leaves_a_child = 'steps = [{ child = "ignores-term" }, { result = "success" }]\n'
    scenario = ONE_TASK + leaves_a_child + '[[assert]]\ncommand = "sleep 8"\n' * 3
    assert findings(run_scenario(scenario, loop_profile(f"{ASK} >log 2>&1")))["finishes"].verdict == "pass"


@pytest.mark.parametrize(("delay", "text"), [("works", "it died\n"), ("sleeps", None)])
def test_the_status_command(run_scenario, python, delay, text):
    command = json.dumps(python(f"{DELAYS[delay]}; print('it died')").split())
    profile = loop_profile(f"{ASK}; {ASK}", f"max_gap_s = 1\n[status]\ncommand = {command}\nfailed = 'died'")
    assert run_scenario("engine-killed", profile).history.seen.crash.status.text == text


SERVER = """import http.server, subprocess, sys, threading
class Handler(http.server.BaseHTTPRequestHandler):
  def do_GET(self):
    {delay}
    self.send_response(200); self.end_headers(); self.wfile.write(b"the transcript")
server = http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
subprocess.run({ask!r}, shell=True)
"""


@pytest.mark.parametrize(("delay", "text"), [("works", "the transcript"), ("sleeps", None)])
def test_a_url(run_scenario, python, delay, text):
    command = python(SERVER.format(delay=DELAYS[delay], ask=ASK))
    keys = 'grace_s = 1\n[transcript]\nurl = "http://127.0.0.1:{{ port }}/"'
    scenario = ONE_TASK + 'steps = [{ say = "{{ note }}" }, { hold = true }, { result = "success" }]\n'
    [hold] = run_scenario(scenario, loop_profile(f"{command} {{{{ port }}}}", keys)).history.holds
    assert [fetched.text for fetched in hold.snapshot.transcripts["a"]] == [text]


@pytest.mark.parametrize(("delay", "verdict"), [("works", "pass"), ("sleeps", "fail")])
def test_an_agent_that_is_slow_to_be_ended(run_scenario, python, delay, verdict):
    ends_it = python(f"import os, sys; {DELAYS[delay]}; os.killpg(int(sys.argv[1]), 9)")
    script = f"setsid {ASK} & agent=$!; trap '{ends_it} $agent & exit 130' TERM; wait"
    outcome = run_scenario("stubborn-agent-sigterm", loop_profile(script, "grace_s = 4"))
    assert findings(outcome)["no-orphans"].verdict == verdict
