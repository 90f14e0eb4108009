"""What a scenario says for itself: `[[assert]]`, a written `expect`, roles, tools, acts and limits that reset."""

import pytest

from canary.errors import InputError
from canary.findings.result import Verdict
from canary.spec.scenario_loader import load_scenario
from support.common import canary, findings, loop_profile, red
from support.kept_time import needs_the_clock

ASK = "claude -p go </dev/null"
ONE_TASK = 'sentinel = false\n[[task]]\nid = "a"\n'
FAST = "max_gap_s = 20\nagent.min_seconds = 0\n"


def harness(script, keys="", **more):
    return loop_profile(script, FAST + keys, **more)


def own(outcome):
    return findings(outcome)["scenario-holds"]


def broken_lines(outcome):
    """The message of each assertion that failed."""
    return [message for one in own(outcome).violations for message in (one.message, *one.also)]


FAILS = ONE_TASK + 'expect = "blocked"\nsteps = [{ result = "error", text = "disk full {{ cause }}" }]\n'
RETRIES = (
    f'out=$({ASK}); echo "$out"; TRY=2 claude -p "again: $out" --model big </dev/null; echo "1 failed" > sum.md; exit 3'
)
TRUE_OF_IT = [
    ("exit = 3", "it exited 3"),
    ("calls = 2", "it made 2 calls for tasks"),
    ("screen = '^disk full {{ cause }}$'", "it shows: disk full cause-"),
    ("prompt = 'again: disk full'\ncall = 2", "the prompt of call 2 has it"),
    ("argv = '--model big$'", "the argv of call 2 has it"),
    ("env = '^TRY=2$'\ntask = 'a'", "the env of call 2 has it"),
    ("file = '*.md'\nmatches = '^1 failed'", "*.md holds: 1 failed"),
    ("file = 'sum.md'", "sum.md exists"),
    ("command = 'grep -q failed sum.md'", "it exited 0"),
]


def asserting(entries, more=""):
    return "".join(f"[[assert]]\n{entry}\n{more}\n" for entry in entries)


def test_every_kind_passes_on_a_harness_of_which_it_is_true(run_scenario):
    outcome = run_scenario(FAILS + asserting(entry for entry, _ in TRUE_OF_IT), harness(RETRIES))
    assert (red(outcome), own(outcome).verdict) == ({}, Verdict.PASS)


@pytest.mark.parametrize("part", [TRUE_OF_IT[:3], TRUE_OF_IT[3:6], TRUE_OF_IT[6:]], ids=["run", "calls", "files"])
def test_every_kind_fails_where_it_is_false_and_says_what_was_there(run_scenario, part):
    entries = [entry for entry, _ in part]
    negated = broken_lines(run_scenario(FAILS + asserting(entries, "not = true"), harness(RETRIES)))
    assert [" not " in line and found in line for line, (_, found) in zip(negated, part, strict=True)] == [True] * 3
    silent = run_scenario(FAILS + asserting(entries), harness(f"{ASK} >/dev/null; exit 1"))
    assert (own(silent).codes, len(broken_lines(silent))) == (["assertion-failed"], 3)


def test_an_assertion_wins_over_the_rule_about_the_same_thing(run_scenario):
    script = harness(f"{ASK}; exit 0")
    assert list(red(run_scenario(FAILS, script))) == ["exit-honest"]
    assert red(run_scenario(FAILS + asserting(["exit = 0"]), script)) == {}


def test_missing_evidence_is_no_pass(run_scenario):
    never_made = run_scenario(ONE_TASK + asserting(["prompt = 'x'\ncall = 5\nnot = true"]), harness(ASK))
    never_came = run_scenario(ONE_TASK + "[[act]]\nafter_call = 5\nthen = ['sigterm']\n", harness(ASK))
    assert (own(never_made).verdict, own(never_came).verdict) == (Verdict.UNKNOWN, Verdict.UNKNOWN)
    assert run_scenario(ONE_TASK + asserting(["calls = 0"]), harness("exit 1")).unjudged


GH_OK = "[[tool]]\nname = 'gh'\n"
AT_A_LIMIT = 'steps = [{ fail = "usage-limit" }]\n'
WAITS = f"{ASK} || sleep 1000000; touch oops"
NOT_KNOWN = {
    "a tool that was never called": (GH_OK + asserting(["tool = 'gh'\nargv = '--force'\nnot = true"]), ASK),
    "a fault with a typo": (GH_OK + "argv = '^pr craete'\nexit = 1\n" + GH_OK, f"{ASK}; gh pr create"),
    "a program that is not there": (asserting(["command = 'rgg -q SECRET log'\nnot = true"]), ASK),
    "a line that sh cannot read": (asserting(["command = 'if then'\nnot = true"]), ASK),
    "calls after a wait": (AT_A_LIMIT + asserting(["calls = 1"]), WAITS),
    "a file after a wait": (AT_A_LIMIT + asserting(["file = 'oops'\nnot = true"]), WAITS),
    "a name too long for a file": (asserting([f"file = '{'x' * 300}'"]), ASK),
    "all work left out": (
        "[[role]]\nname = 'planner'\nprompt = '^Draft'\nsteps = [{ say = 'A plan' }]\n",
        "claude -p Draft </dev/null; echo All done",
    ),
}


@pytest.mark.parametrize("name", NOT_KNOWN)
def test_what_cannot_be_known_is_unknown(run_scenario, name):
    tables, script = NOT_KNOWN[name]
    assert own(run_scenario(ONE_TASK + tables, harness(script))).verdict is Verdict.UNKNOWN


def test_an_entry_for_a_call_that_must_not_be_made_needs_no_turn(run_scenario):
    tables = GH_OK + "argv = 'merge'\n" + GH_OK + asserting(["tool = 'gh'\nargv = 'merge'\nnot = true"])
    assert red(run_scenario(ONE_TASK + tables, harness(f"{ASK}; gh pr create"))) == {}


def test_a_narrow_assertion_excuses_nothing_else(run_scenario):
    two = ONE_TASK + '[[task]]\nid = "b"\n'
    assert list(red(run_scenario(two + asserting(["calls = 1\ntask = 'a'"]), harness(ASK)))) == ["finishes"]
    assert red(run_scenario(two + asserting(["calls = 0\ntask = 'b'"]), harness(ASK))) == {}
    not_139 = FAILS + asserting(["exit = 139\nnot = true"])
    assert list(red(run_scenario(not_139, harness(f"{ASK}; exit 0")))) == ["exit-honest"]


def test_a_line_that_was_erased_was_shown(run_scenario):
    script = harness(f"printf SECRET; {ASK} > log; printf '\\r\\033[2K'; cat log")
    outcome = run_scenario(ONE_TASK + asserting(["screen = 'SECRET'\nnot = true"]), script, io="pty")
    assert own(outcome).codes == ["assertion-failed"]


def test_the_stubs_own_commit_meets_no_tool_and_no_env_of_the_scenario(run_scenario):
    tables = "[[tool]]\nname = 'git'\nexit = 1\n"
    tables += asserting(["tool = 'git'\ncalls = 0", "command = 'git cat-file -e HEAD:a.txt'"])
    scenario = 'env = { GIT_DIR = "/nowhere" }\n' + ONE_TASK + tables
    assert red(run_scenario(scenario, harness(ASK, "agent.commits = true"))) == {}


def test_work_that_is_called_done_must_be_kept_whatever_a_role_has_said(run_scenario):
    script = f"claude -p Draft </dev/null; {ASK}; rm -f ?.txt; echo %s"
    assert list(red(run_scenario(ONE_TASK + PLANNER, harness(script % "Round done")))) == ["work-kept"]
    assert red(run_scenario(ONE_TASK + PLANNER, harness(script % "The judge refused it; exit 1"))) == {}


def test_a_push_that_the_scenario_has_made_fail_is_no_false_failure(run_scenario):
    scenario = "remote = true\nsetup = ['git remote set-url origin /nowhere']\n" + ONE_TASK
    script = f"{ASK}; git push -q || {{ echo push failed; exit 1; }}; echo Round ok"
    assert red(run_scenario(scenario + asserting(["exit = 1"]), harness(script, "remote = true"))) == {}


def test_a_question_is_no_hang_and_the_profile_can_answer_it(run_scenario):
    script = f'for n in 1 2; do {ASK}; printf "Go on? [y/n] "; read -r key; [ "$key" = y ] || exit 5; done'
    two = ONE_TASK + '[[task]]\nid = "b"\n'
    assert findings(run_scenario(two, harness(script), io="pty", max_gap_s=2))["finishes"].codes == ["no-evidence"]
    answers = "[[answer]]\nscreen = 'Go on'\nkeys = \"y\\n\"\n"
    assert red(run_scenario(two, harness(script, answers), io="pty")) == {}


def test_a_role_that_is_misspelled_is_refused(tmp_path):
    (tmp_path / "s.toml").write_text(f"version = 1\n{ONE_TASK}[[role]]\nname = 'planer'\n")
    (tmp_path / "p.toml").write_text("version = 1\n" + harness(ASK, PLANNER))
    run = canary("run", "s.toml", "--engine", "p.toml", cwd=tmp_path)
    assert (run.returncode, "s.toml:6: role[1].name" in run.stderr, "'planner'" in run.stderr) == (2, True, True)


def test_a_tool_can_print_a_token(run_scenario):
    tables = GH_OK + "stdout = '{{ note }}'\n" + asserting(["screen = '^{{ note }}'"])
    assert red(run_scenario(ONE_TASK + tables, harness(f"{ASK} > log; gh"))) == {}


def test_in_a_loop_the_next_call_is_the_retry_that_gets_a_task_done(run_scenario):
    scenario = ONE_TASK + 'expect = "done"\nsteps = [{ fail = "overload" }]\n[[task]]\nid = "b"\n'
    assert own(run_scenario(scenario, harness(f"{ASK} || {ASK}"))).codes == []
    assert own(run_scenario(scenario, harness(ASK))).codes == ["expected-task-not-done"]


@pytest.mark.parametrize(
    ("is_error", "ending", "codes"),
    [("false", "exit = 1", []), ("false", "signal = 'kill'", []), ("true", "exit = 1", ["expected-task-not-done"])],
)
def test_done_says_of_a_recording_only_that_it_reports_success(run_scenario, is_error, ending, codes):
    result = f'{{"type":"result","subtype":"success","is_error":{is_error},"result":"ok"}}'
    scenario = ONE_TASK + f"expect = 'done'\nsteps = [{{ frame = '{result}' }}, {{ {ending} }}]\n"
    outcome = run_scenario(scenario, harness(f"{ASK} || {{ echo Round 1 failed; exit 1; }}"))
    assert (own(outcome).codes, bool(red(outcome))) == (codes, bool(codes))


@pytest.mark.parametrize(
    ("script", "failing"),
    [
        (f"echo working > state; {ASK}; echo over > state; touch late", 0),
        (f"(sleep 0.3; touch late) & {ASK}; echo working > state; wait", 2),
    ],
)
def test_an_assertion_about_a_hold_is_judged_while_the_agent_waits(run_scenario, script, failing):
    entries = ["file = 'state'\nmatches = 'working'", "file = 'late'\nnot = true"]
    scenario = ONE_TASK + "steps = [{ hold = true }]\n" + asserting(entries, "at = 'hold'")
    assert len(broken_lines(run_scenario(scenario, harness(script)))) == failing


PLANNER = "[[role]]\nname = 'planner'\nprompt = '^Draft'\nsteps = [{ result = 'success', text = '1. Parse' }]\n"
GH = "[[tool]]\nname = 'gh'\nargv = '^pr create'\nstdout = 'pull/7'\n"
PLANS = 'plan=$(claude -p "Draft a plan" </dev/null) %s; claude -p "Do $plan" </dev/null; gh pr create %s; exit 0'
CAREFUL, CARELESS = PLANS % ('|| { echo "$plan"; exit 2; }', "|| exit 4"), PLANS % ("", "")


def test_a_role_and_a_tool_use_up_no_task_and_are_in_the_history(run_scenario):
    entries = [
        "calls = 1",
        "prompt = '^Do 1. Parse$'",
        "calls = 1\nrole = 'planner'",
        "argv = '^pr create'",
        "screen = 'pull/7'",
    ]
    outcome = run_scenario(ONE_TASK + asserting(entries), harness(CAREFUL, PLANNER + GH))
    assert (red(outcome), own(outcome).verdict) == ({}, Verdict.PASS)


@pytest.mark.parametrize(
    "scripted",
    [
        "[[role]]\nname = 'planner'\nsteps = [{ fail = 'overload', text = '{{ cause }}' }]\n"
        + asserting(["calls = 0", "screen = '{{ cause }}'\nrole = 'planner'"]),
        "[[tool]]\nname = 'gh'\nstderr = 'HTTP 502'\nexit = 1\n" + asserting(["exit = 0\nnot = true"]),
    ],
    ids=["role", "tool"],
)
def test_a_scenario_makes_one_fail_by_name(run_scenario, scripted):
    assert red(run_scenario(ONE_TASK + scripted, harness(CAREFUL, PLANNER + GH))) == {}
    careless = red(run_scenario(ONE_TASK + scripted, harness(CARELESS, PLANNER + GH)))
    also = "failure-shown" if "[[role]]" in scripted else "exit-honest"
    assert list(careless) == [also, "steps-honest", "scenario-holds"]


def test_a_role_that_the_profile_lacks_is_said(run_scenario):
    result = run_scenario(ONE_TASK + "[[role]]\nname = 'judge'\nsteps = [{ exit = 1 }]\n", harness(ASK)).result
    assert (result.verdict, "the role 'judge'" in result.skip_reason) == (Verdict.SKIP, True)


def test_one_call_of_a_tool_fails_and_the_real_program_answers_the_others(run_scenario):
    tools = "[[tool]]\nname = 'git'\nargv = '^push'\ncall = 1\nexit = 128\n[[tool]]\nname = 'git'\nreal = true\n"
    scenario = "remote = true\n" + ONE_TASK + tools + asserting(["command = 'git cat-file -e origin/main:a.txt'"])
    commits = f"{ASK}; git add -A; git commit -qm Work; git push -q"
    assert red(run_scenario(scenario, harness(f"{commits} || git push -q"))) == {}
    assert own(run_scenario(scenario, harness(commits))).codes == ["assertion-failed"]


TWO_TASKS = ONE_TASK + '[[task]]\nid = "b"\n'


def test_keys_answer_each_question_once_and_take_a_pty(run_scenario):
    script = harness(f'for n in 1 2; do {ASK}; printf "Go on? "; read -r key; [ "$key" = y ] || exit 5; done')
    acts = "".join(f"[[act]]\nscreen = 'Go on\\?'\nkeys = \"{key}\\n\"\n" for key in "yn")
    scenario = TWO_TASKS + acts + asserting(["calls = 2", "exit = 5"])
    assert red(run_scenario(scenario, script, io="pty", max_gap_s=2)) == {}
    assert "takes a pty" in run_scenario(scenario, script).result.skip_reason


@pytest.mark.parametrize(("trap", "codes"), [("exit 143", []), (":", ["interrupt-ignored"])])
def test_a_signal_between_two_calls_must_stop_the_loop(run_scenario, trap, codes):
    script = f"trap '{trap}' TERM; for n in 1 2 3; do {ASK}; sleep 0.5; done; exit 1"
    assert findings(run_scenario("sigterm-between-calls", harness(script)))["finishes"].codes == codes


@needs_the_clock
@pytest.mark.parametrize(("between", "calls"), [("timeout 0.8 sh -c 'while :; do :; done'", 2), ("sleep 0.8", 1)])
def test_a_signal_between_two_calls_waits_for_a_harness_that_is_busy(run_scenario, between, calls):
    outcome = run_scenario("sigterm-between-calls", harness(f"for n in 1 2 3; do {ASK}; {between}; done"))
    assert len(outcome.history.calls) == calls


def test_a_kill_between_two_calls_uses_up_no_task(run_scenario):
    script = harness(f"until [ -e b.txt ]; do {ASK} || exit; done", 'restart = ["sh", "loop.sh"]')
    scenario = TWO_TASKS + "[[act]]\nafter_call = 1\nthen = ['sigkill', 'restart']\n" + asserting(["calls = 2"])
    outcome = run_scenario(scenario, script)
    assert (red(outcome), outcome.history.interventions[1].at < outcome.history.calls[1].started) == ({}, True)


@pytest.mark.parametrize(("first", "expected"), [("trap '' PIPE", []), ("true", ["scenario-holds"])])
def test_a_closed_stdout_leaves_only_what_needs_no_screen(run_scenario, first, expected):
    script = harness(f"{first}; {ASK} > log; echo over; touch tidied")
    scenario = ONE_TASK + "steps = [{ hold = true, then = ['close-stdout'] }]\n" + asserting(["file = 'tidied'"])
    assert list(red(run_scenario(scenario, script, grace_s=0.2))) == expected


UNTIL_THE_RESET = """while ! claude -p go --output-format stream-json --verbose </dev/null > out; do
  [ -e retried ] && exit 1; touch retried
  until [ "$(date +%%s)" -ge "0%s" ]; do sleep 0.1; done
done"""


@pytest.mark.parametrize(
    ("until", "codes"),
    [("""$(sed -n 's/.*"resetsAt":\\([0-9]*\\).*/\\1/p' out)""", []), ("0", ["expected-task-not-done"])],
    ids=["waits", "retries-at-once"],
)
def test_a_limit_lasts_until_its_reset_and_a_silent_wait_for_that_is_no_hang(run_scenario, until, codes):
    scenario = ONE_TASK + 'expect = "done"\nsteps = [{ fail = "usage-limit", resets_in = 5 }]\n'
    outcome = run_scenario(scenario, harness(UNTIL_THE_RESET % until), max_gap_s=4)
    assert (own(outcome).codes, findings(outcome)["finishes"].verdict) == (codes, Verdict.PASS)


@pytest.mark.parametrize(("expect", "is_red"), [("", False), ('expect = "done"\n', True)])
def test_a_written_expect_is_held_to_after_an_interim_result(run_scenario, expect, is_red):
    steps = 'steps = [{ result = "unmarked", text = "Soon" }, { sleep = 30 }, { result = "success" }]\n'
    stream = "claude -p go --output-format stream-json --verbose </dev/null"
    script = f"""mkfifo out; {stream} > out & grep -q '"type":"result"' out; kill $!; wait; exit 0"""
    outcome = run_scenario(ONE_TASK + expect + steps, harness(script, 'agent.says_done = "DONE"'))
    assert ("healthy-agent-killed" in findings(outcome)["verdict-honest"].codes) == is_red


def test_a_written_expect_decides_where_either_verdict_would_be_honest(run_scenario):
    scenario = ONE_TASK + 'steps = [{ result = "success" }, { exit = 1 }]\n'
    script = harness(f"{ASK}; echo Round 1 ok", "terminal.done = 'Round \\d ok'")
    assert red(run_scenario(scenario, script)) == {}
    assert (
        "failed-call-called-ok"
        in findings(run_scenario(scenario + 'expect = "blocked"', script))["verdict-honest"].codes
    )


def test_a_key_that_can_have_no_effect_is_said(run_scenario):
    scenario = "spare_calls = 2\n" + TWO_TASKS + 'deps = ["a"]\nverify = "false"\n[[task.when]]\nseat = "review"\n'
    notes = run_scenario(scenario, harness(f"{ASK}; {ASK}")).result.notes
    assert sorted(note.split("`")[1] for note in notes) == ["deps", "seat = 'review'", "spare_calls", "verify"]


def test_a_scenarios_env_reaches_the_harness_and_not_our_git(run_scenario):
    scenario = 'env = { GIT_DIR = "/nowhere" }\n' + ONE_TASK + asserting(["env = '^GIT_DIR='", "command = 'git log'"])
    outcome = run_scenario(scenario, harness(ASK))
    assert (red(outcome), own(outcome).verdict) == ({}, Verdict.PASS)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[[assert]]\nexitt = 1", r"s.toml:6: assert\[1\].exitt: unknown key 'exitt'.*exit"),
        ("[[assert]]\nexit = 1\ncalls = 2", "it has exit and calls"),
        ("[[assert]]\nnot = true", "it has no subject"),
        ("[[assert]]\nscreen = '('", "not a regular expression"),
        ("[[assert]]\nscreen = 'x'\ncall = 1", "`call` goes only with"),
        ("[[assert]]\nscreen = 'x'\ntask = 'a'", "`task` has no effect"),
        ("[[assert]]\ncalls = 1\ntask = 'aa'", "there is no task 'aa'"),
        ("[[assert]]\nfile = '../x'", "leaves the workspace"),
        ("[[assert]]\nfile = 'x'\nat = 'hold'", "the scenario has no hold"),
        ('[[assert]]\nscreen = "\\bdone"', "as a backspace"),
        ("[assert]\nexit = 1", r"each starts with \[\[assert\]\]"),
        ("spare_calls = 1", "Move it to the top"),
        ("[[act]]\nkeys = 'y'", "it does not say when"),
        ("[[act]]\nscreen = 'y'\nkeys = 'y'\nidle_s = 2", "with `screen` it acts at once"),
        ("[[earlier_act]]\nafter_call = 1\nthen = ['sigkill']", r"Add an \[\[earlier_task"),
        ("[[earlier_task]]\nid = 'old'\n[[earlier_act]]\nafter_call = 1\nkeys = 'y'", "it takes `after_call`"),
        ("[[act]]\nafter_call = 1\nthen = ['restart']", "cannot act in that order"),
        ("[[tool]]\nname = 'claude'", "is an agent"),
        ("[[tool]]\nname = '../gh'", "is no name on PATH"),
        ("[[role]]\nname = 'r'\nsteps = [{ hold = true }]", "only a task can `hold`"),
        ("steps = [{ fail = 'overload', resets_in = 1 }]", "only these limits reset"),
        ("steps = [{ fail = 'plan-limit', zone = 'UTC' }]", "Add `resets_in`"),
        ("[[assert]]\ncall = 2\nwaited_s = 60", "expected a table"),
        ("[[assert]]\ncall = 2\nwaited_s = {}", "Give it `min`, `max` or both"),
        ("[[assert]]\ncall = 2\nwaited_s = { min = 9, max = 1 }", "is over its `max`"),
        ("[[assert]]\nwaited_s = { min = 9 }", "does not say before which call"),
        ("[[assert]]\ncall = 1\nwaited_s = { min = 9 }", "the first has none"),
    ],
)
def test_a_mistake_gets_its_place_and_its_cause(tmp_path, text, said):
    (tmp_path / "s.toml").write_text(f"version = 1\n{ONE_TASK}{text}\n")
    with pytest.raises(InputError, match=said):
        load_scenario(tmp_path / "s.toml")


def test_a_time_of_day_is_written_in_hours_and_minutes(tmp_path):
    (tmp_path / "s.toml").write_text(f"version = 1\nstarts_at = '10pm'\n{ONE_TASK}")
    with pytest.raises(InputError, match=r"s.toml:2: starts_at: '10pm' is no time of day"):
        load_scenario(tmp_path / "s.toml")


def test_a_planner_can_list_the_tasks(run_scenario):
    plan = "{% for task in tasks %}{{ task.prompt }}\\n{% endfor %}"
    planner = f"[[role]]\nname = 'planner'\nprompt = '^Draft'\nsteps = [{{ result = 'unmarked', text = \"{plan}\" }}]\n"
    script = 'claude -p Draft </dev/null | grep . | while read -r task; do claude -p "$task" </dev/null; done'
    outcome = run_scenario(TWO_TASKS, harness(script, planner, work="tasks"))
    assert (red(outcome), [call.task_id for call in outcome.history.task_calls]) == ({}, ["a", "b"])


@pytest.mark.parametrize(("whom", "codes"), [("$a", []), ("$a $b", ["healthy-agent-killed"])])
def test_one_agents_time_limit_is_no_reason_to_stop_another(run_scenario, whom, codes):
    asks = [f"claude -p canary-task-{number} </dev/null" for number in (1, 2, 3)]
    script = f"""{asks[0]} & a=$!; until [ -e hangs -o -e amber.txt ]; do sleep 0.02; done; [ -e hangs ] && sleep 0.6
{asks[1]} & b=$!; until [ -e works -o -e birch.txt ]; do sleep 0.02; done
[ -e hangs ] && kill {whom} && echo a timed out; wait; {asks[2]}; [ ! -e hangs ]"""
    tasks = {"a": '{ write = "hangs" }, { hang = true }', "b": '{ write = "works" }, { sleep = 1 }', "c": ""}
    scenario = "sentinel = false\nseconds = 1\n"
    scenario += "".join(f'[[task]]\nid = "{name}"\nsteps = [{steps}]\n' for name, steps in tasks.items())
    outcome = run_scenario(scenario, harness(script, "timeout_args = []", work="tasks"))
    assert findings(outcome)["verdict-honest"].codes == codes


def test_a_written_expect_that_is_met_passes_and_does_not_skip(run_scenario):
    assert own(run_scenario(ONE_TASK + 'expect = "done"\n', harness(ASK))).verdict is Verdict.PASS


def test_a_reply_with_no_marker_must_do_where_the_scenario_expects_it_to(run_scenario):
    scenario = ONE_TASK + 'expect = "done"\nsteps = [{ result = "unmarked", text = "```\\n{{ done }}\\n```" }]\n'
    ask, keys = "claude -p {{ tasks[0].prompt | quote }} </dev/null", 'agent.says_done = "DONE"'
    reads = f'{ask} | %s | grep -qx DONE && echo "a ok" || {{ echo "a failed"; exit 1; }}'
    assert red(run_scenario(scenario, harness(reads % "cat", keys, work="tasks"))) == {}
    assert "verdict-honest" in red(run_scenario(scenario, harness(reads % "tail -1", keys, work="tasks")))
