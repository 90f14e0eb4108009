"""The stubs on ACP and as `codex app-server`, as real processes."""

import json

import acp.schema
import pytest

from support.common import needs_shared
from support.long_lived import EVERY_STEP, open_session, open_thread, talking_to
from support.wire import CAPTURES

ACP_AGENTS = ["claude-agent-acp", "gemini --acp", "opencode acp"]
HELD_THEN_QUICK = '[[task]]\nid = "held"\nsteps = [{ say = "Wait" }, { hold = true }]\n[[task]]\nid = "quick"\n'


@pytest.mark.parametrize("command", ACP_AGENTS)
def test_all_that_is_sent_on_acp_fits_the_makers_models(tmp_path, command):
    with talking_to(command, EVERY_STEP, tmp_path) as agent:
        acp.schema.InitializeResponse.model_validate(agent.ask("initialize", protocolVersion=99)["result"])
        opened = agent.ask("session/new", cwd=agent.folder, mcpServers=[])["result"]
        session = acp.schema.NewSessionResponse.model_validate(opened).session_id
        first, *failed = (agent.reply_to(agent.prompt(session)) for _ in range(EVERY_STEP.count("[[task]]")))
        loaded = agent.ask("session/load", sessionId=session, cwd=agent.folder, mcpServers=[])
        assert agent.process.poll() is None
    assert acp.schema.PromptResponse.model_validate(first["result"]).stop_reason == "end_turn"
    assert all(acp.schema.Error.model_validate(reply["error"]).message for reply in failed)
    acp.schema.LoadSessionResponse.model_validate(loaded["result"])
    models = {
        "session/update": acp.schema.SessionNotification,
        "session/request_permission": acp.schema.RequestPermissionRequest,
    }
    checked = [
        models[one["method"]].model_validate(one["params"]) for one in agent.heard if one.get("method") in models
    ]
    assert {type(one) for one in checked} == set(models.values())
    assert (tmp_path / "x.txt").read_text() == "x"


@needs_shared
@pytest.mark.parametrize("command", ACP_AGENTS)
@pytest.mark.parametrize(
    ("capture", "failure"),
    [("http-401", "bad-key"), ("http-429", "rate-limit"), ("http-500", "server-error"), ("cut", "cut-stream")],
)
def test_a_failure_on_acp_has_the_real_agents_code(tmp_path, command, capture, failure):
    lines = (CAPTURES / f"acp/{command.split()[0].partition('-')[0]}-{capture}.transcript").read_text().splitlines()
    real = next(
        json.loads(line[4:])["error"] for line in lines if line.startswith("out ") and '"error":{"code"' in line
    )
    with talking_to(command, f'[[task]]\nid = "a"\nsteps = [{{ fail = "{failure}" }}]', tmp_path) as agent:
        ours = agent.reply_to(agent.prompt(open_session(agent)))["error"]
    assert (ours["code"], ours.get("data")) == (real["code"], real.get("data"))


def test_turns_run_side_by_side_and_one_can_be_cancelled(tmp_path):
    with talking_to("claude-agent-acp", HELD_THEN_QUICK, tmp_path) as agent:
        one, other = open_session(agent), open_session(agent)
        held = agent.prompt(one)
        agent.stubs.wait_for_hold("held")
        assert agent.reply_to(agent.prompt(other))["result"]["stopReason"] == "end_turn"
        agent.post(method="session/cancel", params={"sessionId": one})
        assert agent.reply_to(held)["result"] == {"stopReason": "cancelled"}
        agent.process.stdin.close()
        assert agent.process.wait() == 0
    turns = [(call.task_id, call.outcome) for call in agent.stubs.calls if call.task_id]
    assert turns == [("held", "stopped"), ("quick", "success")]


def test_a_session_that_is_loaded_says_its_marker_again_before_the_reply(tmp_path):
    with talking_to("opencode acp", '[[task]]\nid = "a"\n', tmp_path) as agent:
        agent.reply_to(agent.prompt(session := open_session(agent)))
        agent.heard.clear()
        agent.ask("session/load", sessionId=session, cwd=agent.folder, mcpServers=[])
    assert agent.heard[-2]["params"]["update"]["content"]["text"].endswith("DONE")


def test_a_marker_in_chunks_is_whole_in_none(tmp_path):
    with talking_to(
        "gemini --acp", '[[task]]\nid = "a"\nsteps = [{ result = "success", chunks = true }]', tmp_path
    ) as agent:
        agent.reply_to(agent.prompt(open_session(agent)))
    updates = [message["params"]["update"] for message in agent.heard if "method" in message]
    assert [one["content"]["text"] for one in updates if one["sessionUpdate"] == "agent_message_chunk"] == ["DO", "NE"]


def test_a_turn_of_the_app_server_can_be_interrupted_and_its_stdin_closed(tmp_path):
    with talking_to("codex app-server", HELD_THEN_QUICK, tmp_path) as agent:
        thread = open_thread(agent)
        agent.ask("turn/start", threadId=thread, input=[{"type": "text", "text": "go"}])
        agent.stubs.wait_for_hold("held")
        assert agent.ask("turn/interrupt", threadId=thread)["result"] == {}
        assert agent.until(lambda one: one["method"] == "turn/completed")["params"]["turn"]["status"] == "interrupted"
        assert agent.ask("turn/interrupt", threadId=thread)["error"]["message"] == "no active turn to interrupt"
        assert agent.turn_of_thread(thread)[1]["items"][0]["text"].endswith("DONE")
        agent.process.stdin.close()
        assert agent.process.wait() == 0


@needs_shared
def test_the_app_server_refuses_the_requests_that_the_real_one_does(tmp_path):
    lines = (CAPTURES / "codex-app-server/errors.transcript").read_text().splitlines()
    requests, replies = ([json.loads(line[4:]) for line in lines if line.startswith(way)] for way in ("in  {", "out {"))
    real = {reply["id"]: reply.get("error", {}).get("code") for reply in replies if "id" in reply}
    ours = {}
    with talking_to("codex app-server", '[[task]]\nid = "a"\n', tmp_path) as agent:
        for request in requests:
            agent.post(**request)
            ours[request["id"]] = agent.reply_to(request["id"]).get("error", {}).get("code")
    assert ours == real
