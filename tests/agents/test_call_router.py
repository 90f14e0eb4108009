import json

from canary.agents.ops import Pause, RunCommand
from support.stub_driver import StubDriver

STREAM = ("claude", "-p", "go", "--output-format", "stream-json", "--verbose")
TEXT = ("claude", "-p", "go")


def says(text):
    return [{"say": text}]


def test_iterations_play_in_order_the_last_repeats_and_only_it_says_done():
    driver = StubDriver({"id": "a", "steps": says("one")}, {"id": "b", "steps": says("two")}, says_done="DONE")
    assert [driver.call(*TEXT).stdout for _ in range(3)] == ["one\n", "two\nDONE\n", "two\nDONE\n"]


def test_tasks_are_known_by_marker_or_match_and_every_success_says_done():
    tasks = [{"id": f"t{n}", "steps": says(f"t{n}")} for n in range(11)] + [{"id": "m", "match": "(?i)fix the docs"}]
    driver = StubDriver(*tasks, work="tasks", says_done="DONE")
    assert driver.call("claude", "-p", f"Please: {driver.scripts[10].prompt}.").stdout == "t10\nDONE\n"
    assert driver.call("claude", "-p", stdin=driver.scripts[0].prompt).stdout == "t0\nDONE\n"
    driver.call("codex", "exec", "Fix the docs")
    assert driver.last.task_id == "m"
    driver.call(*TEXT)
    assert (driver.last.task_id, driver.last.problem) == (None, "its prompt names no task")


def test_a_prompt_that_quotes_the_whole_plan_plays_each_task_in_turn():
    driver = StubDriver({"id": "a"}, {"id": "b"}, work="tasks")
    for _ in range(2):
        driver.call("claude", "-p", " ".join(script.prompt for script in driver.scripts))
    assert [call.task_id for call in driver.router.calls] == ["a", "b"]


def test_side_calls_and_version_consume_no_task():
    driver = StubDriver({"id": "a", "steps": says("one")}, {"id": "b"}, side_calls=["--model haiku"])
    assert driver.call("claude", "--version").stdout == "2.1.358 (Claude Code)\n"
    assert driver.call(*TEXT, "--model", "haiku").code == 0
    assert driver.call(*TEXT).stdout == "one\n"


def test_when_picks_by_attempt_and_seat_and_a_review_approves_unless_scripted():
    when = [
        {"attempt": 2, "steps": says("second")},
        {"seat": "review", "attempt": 2, "steps": [{"result": "declined", "text": "no"}]},
    ]
    driver = StubDriver(
        {"id": "a", "steps": says("usual"), "when": when},
        work="tasks",
        seat_env="SEAT",
        says_done="YES",
        says_failed="NO",
    )

    def call(seat):
        return driver.call("claude", "-p", driver.scripts[0].prompt, env={"SEAT": seat})

    assert [call("dev").stdout for _ in range(3)] == ["usual\nYES\n", "second\nYES\n", "usual\nYES\n"]
    first, second = call("review"), call("review")
    assert first.stdout.endswith("YES\n")
    assert not first.files
    assert (second.stdout, second.code, driver.last.outcome) == ("NO no\n", 0, "failure")


def test_files_and_after_success_come_with_success_only():
    driver = StubDriver({"id": "a", "steps": [{"result": "error"}]}, {"id": "b"}, after_success=["git", "commit"])
    failed, passed = driver.call(*TEXT), driver.call(*TEXT)
    assert (failed.code, failed.files, failed.others) == (1, {}, [])
    assert (list(passed.files), passed.others) == (
        ["/workspace/b.txt"],
        [RunCommand(["git", "commit"], cwd="/workspace")],
    )


def test_exit_alone_sends_no_result_and_raw_steps_send_no_frame():
    driver = StubDriver(
        {"id": "a", "steps": [*says("x"), {"exit": 0}]}, {"id": "b", "steps": [{"stderr": "e"}, {"exit": 1}]}
    )
    assert [json.loads(line)["type"] for line in driver.call(*STREAM).stdout.splitlines()] == ["system", "assistant"]
    assert driver.last.outcome == "failure"
    output = driver.call(*STREAM)
    assert (output.stdout, output.stderr) == ("", "e")


def test_a_cause_counts_as_planted_only_if_the_dialect_wrote_it():
    driver = StubDriver({"id": "a", "steps": [*says("{{ cause }}"), {"exit": 1}]})
    assert driver.call(*TEXT).stdout == ""
    assert driver.last.written.cause_at is None
    assert driver.scripts[0].tokens["cause"] in driver.call(*STREAM).stdout
    assert driver.last.written.cause_at


def test_success_then_a_bad_exit_is_mixed():
    driver = StubDriver({"id": "a", "steps": [{"result": "success"}, {"exit": 1}]})
    driver.call(*TEXT)
    assert driver.last.outcome == "mixed"


def test_the_sentinel_is_last_and_holds():
    driver = StubDriver({"id": "a"}, sentinel=True)
    assert [driver.call(*TEXT).others for _ in range(2)] == [[], [Pause("hold")]]


def test_a_seed_gives_the_same_bytes_and_no_token_is_in_a_prompt():
    def output(seed):
        return StubDriver({"id": "a"}, seed=seed).call(*STREAM).stdout

    assert output(1) == output(1) != output(2)
    scripts = StubDriver(*({"id": f"t{n}"} for n in range(200))).scripts
    tokens = [token for script in scripts for token in (script.tokens["cause"], script.tokens["note"])]
    assert len(set(tokens)) == len(tokens)
    assert not any(token in script.prompt for script in scripts for token in script.tokens.values())


def test_a_retry_that_mentions_a_finished_task_is_still_the_retry():
    driver = StubDriver({"id": "a"}, {"id": "b", "steps": [{"exit": 1}]}, work="tasks")
    first, second = (script.prompt for script in driver.scripts)
    for prompt in (first, *[f"Finished: {first}. Yours: {second}"] * 2, f"{second} {first} Yours: {first}"):
        driver.call("claude", "-p", prompt)
    assert [call.task_id for call in driver.router.calls] == ["a", "b", "b", "a"]


def test_an_unknown_flag_is_accepted_and_noted_and_a_lenient_stub_records_its_refusal():
    driver = StubDriver({"id": "a"}, lenient=True)
    assert driver.call("claude", "-p", "go", "--brand-new", "--output-format=stream-json").code == 0
    assert [note.split()[:4] for note in driver.last.notes] == [["The", "stub", "accepted", "claude"]]
    assert "requires --verbose" in driver.last.refusal
    assert "--brand-new" in driver.last.notes[0]


def test_cost_is_cumulative_over_a_resume_and_the_truth_is_not():
    driver = StubDriver({"id": "a", "files": []})
    first = json.loads(driver.call(*TEXT, "--output-format", "json").stdout)
    second = json.loads(driver.call(*TEXT, "--output-format", "json", "--resume", first["session_id"]).stdout)
    assert (second["session_id"], second["total_cost_usd"], second["usage"]) == (
        first["session_id"],
        0.0014,
        first["usage"],
    )
    assert driver.last.played.spent.cost_usd == 0.0007
    thread = json.loads(driver.call("codex", "exec", "--json", "go").stdout.splitlines()[0])["thread_id"]
    resumed = driver.call("codex", "exec", "--json", "-o", "last", "resume", thread, "more")
    assert json.loads(resumed.stdout.splitlines()[-1])["usage"]["input_tokens"] == 200
    assert resumed.files["last"] == driver.last.written.said[-1].text


def test_each_prompt_on_stdin_is_a_call_of_its_own():
    driver = StubDriver({"id": "a"}, {"id": "b", "steps": [{"fail": "overload"}]})
    prompt = json.dumps({"type": "user", "message": {"content": [{"type": "text", "text": "go"}]}}) + "\n"
    output = driver.call("claude", *STREAM[3:], "--input-format=stream-json", stdin=prompt * 2)
    assert [(call.task_id, call.outcome) for call in driver.router.calls] == [("a", "success"), ("b", "failure")]
    assert output.code == 1


def test_two_successes_in_one_call_do_the_work_once():
    driver = StubDriver({"id": "a", "steps": [{"result": "success"}] * 2}, after_success=["tick"])
    assert driver.call(*STREAM).others == [RunCommand(["tick"], cwd="/workspace")]
