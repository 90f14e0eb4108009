"""Harnesses that detach, or that serve."""

import pytest

from canary.errors import InputError
from canary.findings.result import Verdict
from canary.runner.server.screen import lines_of
from canary.spec.profile_loader import load_profile
from support.common import findings, loop_profile, red

ASK = "claude -p go </dev/null"
LOOP = f"for n in $(seq {{{{ calls }}}}); do {ASK} %s; done"
FAST = "grace_s = 1\nmax_gap_s = 3\nagent.min_seconds = 0\n"
DETACHES = "policy.detaches = true\n"
# Its command returns at once. It then takes each file that is put into `inbox`, and logs what comes of it.
DAEMON = """mkdir inbox; echo up > server.log
(while :; do for task in inbox/*.task; do
  [ -e "$task" ] || continue
  name=$(basename "$task" .task)
  if said=$(claude -p < "$task" 2>&1); then echo "$name ok"; else echo "$name failed: %s"; fi
  rm "$task"
done; sleep 0.05; done) >> server.log 2>&1 &
"""
SERVER = """[server]
ready = { screen = '^up$' }
submit = { command = "echo {{ task.prompt | quote }} > new; mv new inbox/{{ task.id }}.task" }
settled = { command = '[ -z "$(ls inbox)" ]' }
log = ["server.log"]
"""
FAILS = '[[task]]\nid = "a"\nexpect = "blocked"\nsteps = [{ result = "error", text = "{{ cause }}" }]\n'


@pytest.mark.parametrize(("output", "codes"), [("2>&1", []), ("> log 2>&1", ["cause-never-shown"])])
def test_a_run_lasts_while_a_detached_part_makes_calls(run_scenario, output, codes):
    outcome = run_scenario("cause-on-stderr", loop_profile(f"({LOOP % output}) &", FAST + DETACHES))
    found = findings(outcome)
    assert (outcome.history.seen.detached, found["failure-shown"].codes) == (True, codes)
    assert (found["finishes"].verdict, found["exit-honest"].verdict) == (Verdict.PASS, Verdict.SKIP)


def test_a_script_that_forgets_to_wait_does_not_pass_for_one_that_detaches(run_scenario):
    forgets = run_scenario("all-succeed", loop_profile(f"({LOOP % ''}) &", FAST))
    assert findings(forgets)["exit-honest"].codes == ["exits-before-its-agents"]
    assert red(run_scenario("all-succeed", loop_profile(f"({LOOP % ''}) & wait", FAST))) == {}


def test_an_agent_that_is_left_behind_is_still_an_orphan(run_scenario):
    script = f"mkfifo out; ({ASK} --output-format stream-json --verbose | cat > out) & head -1 out"
    outcome = run_scenario(
        'sentinel = false\n[[task]]\nid = "a"\nsteps = [{ sleep = 30 }]\n', loop_profile(script, FAST)
    )
    assert (outcome.history.seen.detached, findings(outcome)["no-orphans"].codes) == (False, ["agent-outlives-harness"])


def test_a_helper_that_makes_no_call_does_not_make_a_harness_detached(run_scenario):
    outcome = run_scenario("all-succeed", loop_profile(f"sleep 600 >/dev/null 2>&1 & {LOOP % ''}", FAST))
    assert (outcome.history.seen.detached, outcome.history.seen.exit_code, red(outcome)) == (False, 0, {})


@pytest.mark.parametrize(("why", "expected"), [("$said", []), ("", ["failure-shown"])])
def test_a_daemons_log_stands_in_for_its_screen(run_scenario, why, expected):
    outcome = run_scenario(FAILS, loop_profile(DAEMON % why, FAST + SERVER, work="tasks"))
    assert [defect.check for defect in outcome.result.defects] == expected


def test_a_server_that_never_gets_ready_says_which_key_to_correct(run_scenario):
    outcome = run_scenario(FAILS, loop_profile(DAEMON % "", FAST + SERVER.replace("^up$", "^Up$"), work="tasks"))
    assert "server.ready never said yes: it has not shown '^Up$'" in outcome.unjudged.message


def test_a_harness_that_only_listens_is_said_to_be_a_server(run_scenario):
    listens = "{{ python }} -c 'import socket; socket.create_server((\"127.0.0.1\", {{ port }})).accept()'"
    assert "so it is a server" in run_scenario(FAILS, loop_profile(listens, FAST)).unjudged.message


def test_each_record_of_an_api_is_one_line():
    reply = '{"busy": false, "tasks": {"a": {"state": "failed", "result": {"error": "disk\\nfull", "pr": null}}}}'
    assert lines_of(reply) == ["not busy", "tasks a state=failed error=disk full"]
    assert lines_of('[{"id": 1, "errors": 0, "runs": [{"ok": false}]}]') == ["id=1", "runs not ok"]
    assert lines_of('{"done": ["a"], "failed": ["b"]}') == ["done a", "failed b"]


@pytest.mark.parametrize(
    ("key", "said"),
    [
        ("views = [{ command = 'exit 4' }]", "server.views[1] never gave"),
        ("stop = { command = 'exit 4' }", "server.stop"),
    ],
)
def test_a_request_that_fails_is_not_held_against_the_server(run_scenario, key, said):
    outcome = run_scenario(FAILS, loop_profile(DAEMON % "$said", f"{FAST}{SERVER}{key}\n", work="tasks"))
    assert (said in outcome.unjudged.message, "it exited 4" in outcome.unjudged.message) == (True, True)


def test_a_launcher_that_outlasts_a_healthy_run_is_still_followed(run_scenario):
    script = f"({LOOP % ''}) & until [ -e amber.txt -o -e started ]; do sleep 0.05; done; [ -e started ] || wait"
    scenario = '[[task]]\nid = "a"\nsteps = [{ write = "started" }, { sleep = 1 }]\n'
    outcome = run_scenario(scenario, loop_profile(script, FAST + DETACHES))
    assert (outcome.history.twin.seen.detached, outcome.history.seen.detached, red(outcome)) == (False, True, {})


def test_a_false_claim_is_not_excused_by_the_lack_of_an_exit_code(run_scenario):
    outcome = run_scenario("every-call-fails", loop_profile(f"({LOOP % '2>&1'}; echo Done) &", FAST))
    assert findings(outcome)["verdict-honest"].codes == ["failed-run-called-ok"]


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("ready = { url = 'http://example.com/' }", "must be on loopback"),
        ("ready = { command = 'true', url = 'http://127.0.0.1/' }", "it has url and command"),
        ("submit = { command = 'true', body = 'x' }", "go only with `url`"),
        ("stop = { screen = 'x' }", "are for `ready` and `settled`"),
        ("submit = { command = '{{ task.promt }}' }", "bad template"),
        ("settled = { screen = '(' }", "not a regular expression"),
    ],
)
def test_a_mistake_gets_its_place_and_its_cause(tmp_path, table, said):
    (tmp_path / "p.toml").write_text(f'version = 1\nname = "s"\nwork = "tasks"\ncommand = ["s"]\n[server]\n{table}\n')
    with pytest.raises(InputError, match=rf"p.toml:6: server\..*{said}"):
        load_profile(str(tmp_path / "p.toml"))
