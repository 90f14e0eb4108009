import json

from canary.agents.ops import Pause, RunCommand
from support.stage import Stage

STREAM = ("claude", "-p", "go", "--output-format", "stream-json", "--verbose")
TEXT = ("claude", "-p", "go")


def says(text):
    return [{"say": text}]


def test_iterations_play_in_order_the_last_repeats_and_only_it_says_done():
    stage = Stage({"id": "a", "steps": says("one")}, {"id": "b", "steps": says("two")}, says_done="DONE")
    assert [stage.call(*TEXT).stdout for _ in range(3)] == ["one\n", "two\nDONE\n", "two\nDONE\n"]


def test_tasks_are_known_by_marker_or_match_and_every_success_says_done():
    tasks = [{"id": f"t{n}", "steps": says(f"t{n}")} for n in range(11)] + [{"id": "m", "match": "(?i)fix the docs"}]
    stage = Stage(*tasks, work="tasks", says_done="DONE")
    assert stage.call("claude", "-p", f"Please: {stage.scripts[10].prompt}.").stdout == "t10\nDONE\n"
    assert stage.call("claude", "-p", stdin=stage.scripts[0].prompt).stdout == "t0\nDONE\n"
    stage.call("codex", "exec", "Fix the docs")
    assert stage.last.task_id == "m"
    stage.call(*TEXT)
    assert (stage.last.task_id, stage.last.problem) == (None, "its prompt names no task")


def test_a_prompt_that_quotes_the_whole_plan_plays_each_task_in_turn():
    stage = Stage({"id": "a"}, {"id": "b"}, work="tasks")
    for _ in range(2):
        stage.call("claude", "-p", " ".join(script.prompt for script in stage.scripts))
    assert [call.task_id for call in stage.router.calls] == ["a", "b"]


def test_side_calls_and_version_consume_no_task():
    stage = Stage({"id": "a", "steps": says("one")}, {"id": "b"}, side_calls=["--model haiku"])
    assert stage.call("claude", "--version").stdout == "2.1.358 (Claude Code)\n"
    assert stage.call(*TEXT, "--model", "haiku").code == 0
    assert stage.call(*TEXT).stdout == "one\n"


def test_when_picks_by_attempt_and_seat_and_a_review_approves_unless_scripted():
    when = [
        {"attempt": 2, "steps": says("second")},
        {"seat": "review", "attempt": 2, "steps": [{"result": "declined", "text": "no"}]},
    ]
    stage = Stage(
        {"id": "a", "steps": says("usual"), "when": when},
        work="tasks",
        seat_env="SEAT",
        says_done="YES",
        says_failed="NO",
    )

    def call(seat):
        return stage.call("claude", "-p", stage.scripts[0].prompt, env={"SEAT": seat})

    assert [call("dev").stdout for _ in range(3)] == ["usual\nYES\n", "second\nYES\n", "usual\nYES\n"]
    first, second = call("review"), call("review")
    assert first.stdout.endswith("YES\n")
    assert not first.files
    assert (second.stdout, second.code, stage.last.outcome) == ("NO no\n", 0, "failure")


def test_files_and_after_success_come_with_success_only():
    stage = Stage({"id": "a", "steps": [{"result": "error"}]}, {"id": "b"}, after_success=["git", "commit"])
    failed, passed = stage.call(*TEXT), stage.call(*TEXT)
    assert (failed.code, failed.files, failed.others) == (1, {}, [])
    assert (list(passed.files), passed.others) == (["/workspace/b.txt"], [RunCommand(["git", "commit"])])


def test_exit_alone_sends_no_result_and_raw_steps_send_no_frame():
    stage = Stage({"id": "a", "steps": [*says("x"), {"exit": 0}]}, {"id": "b", "steps": [{"stderr": "e"}, {"exit": 1}]})
    assert [json.loads(line)["type"] for line in stage.call(*STREAM).stdout.splitlines()] == ["system", "assistant"]
    assert stage.last.outcome == "failure"
    played = stage.call(*STREAM)
    assert (played.stdout, played.stderr) == ("", "e")


def test_a_cause_counts_as_planted_only_if_the_dialect_wrote_it():
    stage = Stage({"id": "a", "steps": [*says("{{ cause }}"), {"exit": 1}]})
    assert stage.call(*TEXT).stdout == ""
    assert stage.last.cause_written is None
    assert stage.scripts[0].tokens["cause"] in stage.call(*STREAM).stdout
    assert stage.last.cause_written


def test_success_then_a_bad_exit_is_mixed():
    stage = Stage({"id": "a", "steps": [{"result": "success"}, {"exit": 1}]})
    stage.call(*TEXT)
    assert stage.last.outcome == "mixed"


def test_the_sentinel_is_last_and_holds():
    stage = Stage({"id": "a"}, sentinel=True)
    assert [stage.call(*TEXT).others for _ in range(2)] == [[], [Pause("hold")]]


def test_a_seed_gives_the_same_bytes_and_no_token_is_in_a_prompt():
    def played(seed):
        return Stage({"id": "a"}, seed=seed).call(*STREAM).stdout

    assert played(1) == played(1) != played(2)
    scripts = Stage(*({"id": f"t{n}"} for n in range(200))).scripts
    tokens = [token for script in scripts for token in (script.tokens["cause"], script.tokens["note"])]
    assert len(set(tokens)) == len(tokens)
    assert not any(token in script.prompt for script in scripts for token in script.tokens.values())


def test_a_retry_that_mentions_a_finished_task_is_still_the_retry():
    stage = Stage({"id": "a"}, {"id": "b", "steps": [{"exit": 1}]}, work="tasks")
    first, second = (script.prompt for script in stage.scripts)
    for prompt in (first, *[f"Finished: {first}. Yours: {second}"] * 2, f"{second} {first} Yours: {first}"):
        stage.call("claude", "-p", prompt)
    assert [call.task_id for call in stage.router.calls] == ["a", "b", "b", "a"]


def test_an_unknown_flag_is_accepted_and_noted_and_a_refusal_can_be_waived():
    stage = Stage({"id": "a"}, lenient=True)
    assert stage.call("claude", "-p", "go", "--brand-new", "--output-format=stream-json").code == 0
    assert [note.split()[:4] for note in stage.last.notes] == [
        ["The", "stub", "accepted", "claude"],
        ["The", "real", "claude", "would"],
    ]
    assert "--brand-new" in stage.last.notes[0]


def test_cost_is_cumulative_over_a_resume_and_the_truth_is_not():
    stage = Stage({"id": "a", "files": []})
    first = json.loads(stage.call(*TEXT, "--output-format", "json").stdout)
    second = json.loads(stage.call(*TEXT, "--output-format", "json", "--resume", first["session_id"]).stdout)
    assert (second["session_id"], second["total_cost_usd"], second["usage"]) == (
        first["session_id"],
        0.0014,
        first["usage"],
    )
    assert stage.last.spent.cost_usd == 0.0007
    thread = json.loads(stage.call("codex", "exec", "--json", "go").stdout.splitlines()[0])["thread_id"]
    resumed = stage.call("codex", "exec", "--json", "-o", "last", "resume", thread, "more")
    assert json.loads(resumed.stdout.splitlines()[-1])["usage"]["input_tokens"] == 200
    assert resumed.files["last"] == stage.last.said[-1].text


def test_each_prompt_on_stdin_is_a_call_of_its_own():
    stage = Stage({"id": "a"}, {"id": "b", "steps": [{"fail": "overload"}]})
    prompt = json.dumps({"type": "user", "message": {"content": [{"type": "text", "text": "go"}]}}) + "\n"
    played = stage.call("claude", *STREAM[3:], "--input-format=stream-json", stdin=prompt * 2)
    assert [(call.task_id, call.outcome) for call in stage.router.calls] == [("a", "success"), ("b", "failure")]
    assert played.code == 1


def test_two_successes_in_one_call_do_the_work_once():
    stage = Stage({"id": "a", "steps": [{"result": "success"}] * 2}, after_success=["tick"])
    assert stage.call(*STREAM).others == [RunCommand(["tick"])]
