"""`canary record` on Claude Code's session logs and Codex's rollout files."""

import json
import tomllib

import pytest

from canary.errors import InputError
from canary.execution.cases import load
from canary.onboarding.record import scenario_of
from support.stub_driver import StubDriver
from support.wire import frames, types

TEXT = ("claude", "-p", "go")
JSON = (*TEXT, "--output-format", "json")
STREAM = (*TEXT, "--output-format", "stream-json", "--verbose")
PLAIN = ("codex", "exec", "go")
EVENTS = ("codex", "exec", "--json", "go")


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def replay(tmp_path):
    """Records a log, and gives the stub that plays its scenario."""

    def make(*rows, torn="", exit_code=None):
        (tmp_path / "log.jsonl").write_text(lines(rows) + torn)
        text = scenario_of(tmp_path / "log.jsonl", exit_code)
        (tmp_path / "log.toml").write_text(text, encoding="utf-8")
        load(tmp_path / "log.toml")
        return StubDriver(*tomllib.loads(text)["task"])

    return make


def entry(kind, **fields):
    return {"parentUuid": None, "sessionId": "s1", "cwd": "/home/ada/app", "type": kind, **fields}


def user(content, **fields):
    return entry("user", message={"role": "user", "content": content}, **fields)


def assistant(block, stop_reason="end_turn", model="m", message_id="last", **fields):
    block = {"type": "text", "text": block} if isinstance(block, str) else block
    usage = {"input_tokens": 7, "output_tokens": 2}
    message = {"id": message_id, "model": model, "content": [block], "stop_reason": stop_reason, "usage": usage}
    return entry("assistant", message=message, **fields)


def call(call_id, name="Bash", given=None, **fields):
    block = {"type": "tool_use", "id": call_id, "name": name, "input": given or {"command": "make"}}
    return assistant(block, "tool_use", message_id=call_id, **fields)


def answer(call_id, text="built", **fields):
    return user([{"type": "tool_result", "tool_use_id": call_id, "content": text}], **fields)


WORK = [
    {"type": "kind-of-a-later-version"},
    user("Build it."),
    assistant("Building.", "tool_use", message_id="t1"),
    call("t1"),
    answer("t1"),
]


def test_a_claude_session_replays_in_each_format(replay):
    stub = replay(*WORK, assistant("It builds."), {"type": "cost-state", "totalCostUSD": 0.5})
    output = stub.call(*STREAM)
    assert [kind for kind, _ in types(output.stdout)] == [
        "system",
        "assistant",
        "assistant",
        "user",
        "assistant",
        "result",
    ]
    assert "parentUuid" not in output.stdout
    assert (output.code, list(output.files)) == (0, ["/workspace/replay.txt"])
    assert stub.call(*TEXT).stdout == "It builds.\n"
    result = json.loads(stub.call(*JSON).stdout)
    assert (result["num_turns"], result["usage"]["input_tokens"], result["total_cost_usd"]) == (2, 14, 0.5)


def test_an_api_error_keeps_its_retries_words_and_status(replay):
    retry = entry("system", subtype="api_error", error={"status": 429}, retryAttempt=1, maxRetries=9, retryInMs=1.5)
    limit = assistant("Limit hit", model="<synthetic>", isApiErrorMessage=True, error="rate_limit", apiErrorStatus=429)
    output = replay(user("Go."), retry, limit).call(*STREAM)
    _, retried, message, result = frames(output.stdout)
    assert (retried["subtype"], retried["error"], message["error"]) == ("api_retry", "rate_limit", "rate_limit")
    assert (result["is_error"], result["result"], result["api_error_status"], output.code) == (
        True,
        "Limit hit",
        429,
        1,
    )


FAILED_ENDINGS = {
    "error_max_turns": [entry("attachment", attachment={"type": "max_turns_reached", "maxTurns": 1})],
    "error_during_execution": [user([{"type": "text", "text": "[Request interrupted by user]"}])],
    "error_max_budget_usd": [
        entry("attachment", attachment={"type": "budget_usd", "total": 1}),
        {"type": "cost-state", "totalCostUSD": 1.2},
    ],
}


@pytest.mark.parametrize("subtype", FAILED_ENDINGS)
def test_a_limit_or_an_interruption_ends_in_its_result(replay, subtype):
    output = replay(*WORK, *FAILED_ENDINGS[subtype]).call(*STREAM)
    kinds = types(output.stdout)
    assert (kinds[0], kinds.count(kinds[0]), kinds[-1], output.code) == (("system", "init"), 1, ("result", subtype), 1)


@pytest.mark.parametrize(
    ("rows", "torn"),
    [(WORK[:2], ""), (WORK[:3], ""), (WORK[:4], ""), (WORK, '{"type":"assi'), ([*WORK, assistant("So", None)], '{"p')],
)
def test_an_unfinished_claude_turn_has_no_result(replay, rows, torn):
    output = replay(*rows, torn=torn).call(*STREAM)
    assert (("result", "success") in types(output.stdout), output.code) == (False, 1)


@pytest.mark.parametrize(("stop_reason", "torn"), [(None, ""), ("end_turn", '{"type":"last-pr')])
def test_a_final_reply_is_a_success_with_no_stop_reason_or_before_a_torn_line(replay, stop_reason, torn):
    output = replay(*WORK, assistant("Done.", stop_reason), torn=torn).call(*TEXT)
    assert (output.stdout, output.code) == ("Done.\n", 0)


COMPACTION = [
    entry("system", subtype="compact_boundary", compactMetadata={"trigger": "auto", "preTokens": 9}),
    user("What came before.", isCompactSummary=True),
]


def test_each_prompt_is_a_call_and_what_the_cli_adds_is_none(replay):
    killed = [*WORK[:4], answer("t1", toolCallEnded="end_unknown")]
    resumed = [assistant("No response requested.", model="<synthetic>"), user("Again."), assistant("Two.")]
    command = [*COMPACTION, user("Caveat", isMeta=True), user("<command-name>/compact</command-name>")]
    stub = replay(*killed, *resumed, *command, user("More."), *COMPACTION, assistant("Three."), exit_code=7)
    first, second, third = (stub.call(*STREAM) for _ in range(3))
    assert [kind for kind, _ in types(first.stdout)] == ["system", "assistant", "assistant"]
    assert [frames(output.stdout)[-1]["result"] for output in (second, third)] == ["Two.", "Three."]
    assert ["compact_boundary" in output.stdout for output in (second, third)] == [False, True]
    assert (first.code, second.code, third.code, len(stub.scripts)) == (1, 0, 7, 3)


def test_lines_are_put_after_their_parents_and_taken_once(replay):
    prompt, reply = user("Go.", uuid="a"), assistant("Done.", uuid="b", parentUuid="a")
    stub = replay(reply, prompt, reply)
    assert (len(frames(stub.call(*STREAM).stdout)), stub.last.outcome, len(stub.scripts)) == (3, "success", 1)


def test_a_denied_tool_is_announced_and_listed(replay):
    stub = replay(*WORK[:4], answer("t1", "Not granted", toolDenialKind="user-rejected"), assistant("I cannot."))
    printed = frames(stub.call(*STREAM).stdout)
    assert (printed[3]["subtype"], printed[3]["message"]) == ("permission_denied", "Not granted")
    assert [denial["tool_name"] for denial in printed[-1]["permission_denials"]] == ["Bash"]


@pytest.mark.parametrize("in_own_file", [False, True])
def test_a_subagent_speaks_under_its_call_and_does_not_end_the_turn(replay, tmp_path, in_own_file):
    side = {"isSidechain": True, "agentId": "a1"}
    chain = [user("Look.", **side), call("t3", **side), answer("t3", **side), assistant("Seen.", **side)]
    if in_own_file:
        (tmp_path / "log/subagents").mkdir(parents=True)
        (tmp_path / "log/subagents/agent-a1.jsonl").write_text(lines(chain))
    calls = [call("t1", "Agent", {"prompt": "Look."}), call("t2", "Agent", {"prompt": "Other."})]
    output = replay(user("Go."), *calls, *([] if in_own_file else chain)).call(*STREAM)
    parents = [frame["parent_tool_use_id"] for frame in frames(output.stdout)[1:]]
    assert (list(filter(None, parents)), output.code) == (["t1"] * 3, 1)
    assert replay(*chain).call(*TEXT).stdout == "Seen.\n"


def test_a_log_too_large_for_a_scenario_has_its_texts_cut(replay, tmp_path, monkeypatch):
    monkeypatch.setattr("canary.onboarding.record.FILE_BYTES_MAX", 50_000)
    results = [answer("t1", "start" + "." * 20_000 + "end")] * 5
    output = replay(*WORK, *results, assistant("Done.")).call(*STREAM)
    assert (output.stdout.count(". [cut] ."), output.code) == (5, 0)
    assert (tmp_path / "log.toml").read_text().startswith("# To fit the limit")


def event(kind, **fields):
    return {"type": "event_msg", "payload": {"type": kind, **fields}}


def seen_by_model(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def item(kind, **fields):
    return event("item_completed", item={"type": kind, **fields})


def message(role, text):
    return seen_by_model("message", role=role, content=[{"type": "output_text", "text": text}])


def said(text):
    return [item("AgentMessage", content=[{"type": "Text", "text": text}]), message("assistant", text)]


def ran(line, output, code):
    return item("CommandExecution", id="c", command=["sh", "-c", line], aggregated_output=output, exit_code=code)


def items(stdout):
    return [frame["item"] for frame in frames(stdout) if frame["type"] == "item.completed"]


META = {"type": "session_meta", "payload": {"id": "t1"}}
START = [META, event("task_started"), message("user", "Go."), item("UserMessage"), event("kind_of_a_later_version")]
COMPLETE = event("task_complete")


def test_a_rollout_replays_in_each_format(replay):
    patch = item("FileChange", changes={"a.py": {"type": "update"}}, status="completed")
    compaction = [message("assistant", "A summary."), {"type": "compacted", "payload": {}}]
    usage = event("token_count", info={"total_token_usage": {"input_tokens": 9}})
    work = [*said("Use {{ name }}."), ran("make", "no rule", 2), patch, ran("ls", "a.py", 0), *compaction]
    stub = replay(*START, *work, *said("Done."), usage, COMPLETE)
    output = stub.call(*EVENTS)
    first, failed, changed, listed, last = items(output.stdout)
    assert (first["text"], last["text"]) == ("Use {{ name }}.", "Done.")
    assert (failed["status"], failed["exit_code"], listed["aggregated_output"]) == ("failed", 2, "a.py")
    assert changed["changes"] == [{"path": "a.py", "kind": "update"}]
    assert (frames(output.stdout)[-1]["usage"]["input_tokens"], output.code) == (9, 0)
    plain = stub.call(*PLAIN)
    assert (plain.stdout, "exec\nsh -c ls\n" in plain.stderr) == ("Done.\n", True)


@pytest.mark.parametrize(
    "ending", [[event("task_complete", error={"message": "No quota"})], [event("error", message="No quota"), COMPLETE]]
)
def test_a_failed_codex_turn_can_be_resumed_and_the_next_prompt_answers(replay, ending):
    stub = replay(*START, *ending, event("task_started"), *said("Two."), COMPLETE)
    first = stub.call(*EVENTS)
    assert (frames(first.stdout)[-1], first.code) == ({"type": "turn.failed", "error": {"message": "No quota"}}, 1)
    assert stub.call("codex", "exec", "resume", frames(first.stdout)[0]["thread_id"], "go").stdout == "Two.\n"


@pytest.mark.parametrize("aborted", [False, True])
def test_a_codex_turn_stopped_in_a_command_ends_with_its_start(replay, aborted):
    script = seen_by_model("custom_tool_call", name="exec", call_id="c", input='tools.exec_command({cmd: "make"})')
    told = seen_by_model("custom_tool_call_output", call_id="c", output="aborted by user after 1s")
    ending = [told, event("turn_aborted"), ran("make", "", -1)] if aborted else []
    output = replay(*START, *said("Building."), script, *ending, torn='{"ty').call(*EVENTS)
    last = frames(output.stdout)[-1]
    assert (last["type"], last["item"]["command"], output.code) == ("item.started", "/bin/bash -lc make", 1)


@pytest.mark.parametrize(
    "told", ['{"output":"no rule","metadata":{"exit_code":2}}', "Exit code: 2\nWall time: 1 seconds\nOutput:\nno rule"]
)
def test_an_older_rollout_marks_neither_the_start_nor_the_end_of_a_turn(replay, told):
    shell = seen_by_model("function_call", name="shell", call_id="c", arguments='{"command":["make"]}')
    first = [
        event("user_message", message="Go."),
        shell,
        seen_by_model("function_call_output", call_id="c", output=told),
    ]
    reply = [event("agent_message", message="It fails."), message("assistant", "It fails.")]
    stub = replay(META, message("user", "<environment_context>"), *first, *reply, *first)
    output = stub.call(*EVENTS)
    command, last = items(output.stdout)
    assert (command["aggregated_output"], command["exit_code"], last["text"]) == ("no rule", 2, "It fails.")
    assert (output.code, stub.call(*EVENTS).code) == (0, 1)


SECRETS = "sk-ant-" + "a" * 30 + " from-the-environment password='p@ss' /Users/someone/x"
LOGS = {
    "claude": [user("Go."), call("t1", given={"command": SECRETS}), answer("t1", SECRETS), assistant(SECRETS)],
    "codex": [*START, ran(SECRETS, SECRETS, 0), *said(SECRETS), COMPLETE],
}


@pytest.mark.parametrize("agent", LOGS)
def test_keys_and_homes_are_masked(replay, tmp_path, monkeypatch, agent):
    monkeypatch.setenv("MY_TOKEN", "from-the-environment")
    replay(*LOGS[agent])
    text = (tmp_path / "log.toml").read_text()
    assert [secret for secret in ("sk-ant", "from-the-env", "p@ss", "someone", "/ada") if secret in text] == []
    assert "~/x" in text


@pytest.mark.parametrize("agent", LOGS)
def test_a_log_records_the_same_with_a_mark_crlf_and_blank_lines(tmp_path, agent):
    (path := tmp_path / "log.jsonl").write_text(lines(LOGS[agent]))
    clean = scenario_of(path, None)
    path.write_bytes(lines(LOGS[agent]).replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    assert scenario_of(path, None) == clean


BAD_LOGS = {
    r":2: .*not a JSON object.*Remove": lines(WORK[1:2]) + '{"torn\n' + lines(WORK[2:]),
    r":2: .*message\.content.*Remove": lines([user("Go."), user(5)]),
    r":2: .*`message`.*Remove": lines([user("Go."), entry("assistant")]),
    r":2: .*`type`.*Remove": lines([META, {"level": "info"}]),
    r":2: .*payload.*Remove": lines([META, {"type": "event_msg", "payload": []}]),
    r": no prompt .*Name another": lines([META]),
}


@pytest.mark.parametrize("complaint", BAD_LOGS)
def test_a_bad_log_is_refused_with_its_place_cause_and_next_action(tmp_path, complaint):
    (tmp_path / "log.jsonl").write_text(BAD_LOGS[complaint])
    with pytest.raises(InputError, match=r"log\.jsonl" + complaint):
        scenario_of(tmp_path / "log.jsonl", None)
