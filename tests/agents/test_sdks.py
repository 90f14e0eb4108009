"""The vendors' own SDKs drive the stub, as a harness built on them would. That of Claude has its own real CLI."""

import json
import shutil
import subprocess
import sys

import pytest

from support.common import BIN, needs_namespaces

pytestmark = needs_namespaces

SCENARIO = """sentinel = false
[[task]]
id = "good"
steps = [{ say = "Hello" }, { tool = "ls", text = "a" }, { notice = "limit-warning" }, { say = "Bye" }]
[[task]]
id = "bad"
steps = [{ fail = "rate-limit" }]
expect = "blocked"
"""

PYTHON = """
import asyncio
import claude_agent_sdk as sdk

async def main():
    options = sdk.ClaudeAgentOptions(include_partial_messages=True)
    async for message in sdk.query(prompt="go", options=options):
        print(type(message).__name__, getattr(message, "result", ""))
    async with sdk.ClaudeSDKClient(options) as client:
        for _ in range(2):
            await client.query("go")
            async for message in client.receive_response():
                if isinstance(message, sdk.ResultMessage):
                    print("client", message.is_error, message.result)

asyncio.run(main())
"""

NODE = """
import { execSync } from "node:child_process";
import { Codex } from "%s";
const thread = new Codex({ codexPathOverride: execSync("command -v codex").toString().trim() }).startThread();
const turn = await thread.run("go");
console.log(turn.finalResponse, turn.usage.output_tokens, [...new Set(turn.items.map((item) => item.type))].join());
await thread.run("go on").catch((error) => console.log("threw", error.message));
"""


def screen(run_scenario, command, name, source, agent):
    profile = f'name = "sdk"\ncommand = {json.dumps([command, name])}\nwork = "iterations"\nmax_gap_s = 30\n'
    outcome = run_scenario(SCENARIO, profile + f"[files]\n{json.dumps(name)} = {json.dumps(source)}\n", agent=agent)
    assert outcome.history, outcome.unjudged
    assert outcome.history.seen.exit_code == 0, outcome.history.seen.last_snapshot.lines
    assert not outcome.result.notes
    return [line.text for line in outcome.history.seen.last_snapshot.lines]


def test_claude_agent_sdk(run_scenario):
    lines = screen(run_scenario, sys.executable, "loop.py", PYTHON, "claude")
    assert {"SystemMessage", "StreamEvent", "AssistantMessage", "UserMessage", "ResultMessage Bye"} <= set(lines)
    assert lines[-2:] == ["client True API Error: Request rejected (429) · Rate limit exceeded"] * 2


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js and npm")
def test_codex_sdk(run_scenario, tmp_path):
    options = ["--silent", "--no-audit", "--no-fund", "--ignore-scripts", "--omit=optional", "--prefix", tmp_path]
    subprocess.run(["npm", "install", *options, "@openai/codex-sdk@0.169.0"], check=True)
    node = subprocess.check_output(["node", "-p", "process.execPath"], text=True).strip()
    source = NODE % (tmp_path / "node_modules/@openai/codex-sdk/dist/index.js")
    assert screen(run_scenario, node, "loop.mjs", source, "codex") == [
        "Bye 30 agent_message,command_execution,error,file_change",
        "threw exceeded retry limit, last status: 429 Too Many Requests",
    ]


ACP = """
import asyncio, os
import acp, acp.schema

class Client:
    async def session_update(self, session_id, update, **_):
        print(type(update).__name__)

    async def request_permission(self, options, **_):
        return acp.RequestPermissionResponse(outcome={"outcome": "selected", "optionId": options[0].option_id})

go = [acp.schema.TextContentBlock(type="text", text="go")]

async def main():
    async with acp.spawn_agent_process(Client(), "claude-agent-acp") as (agent, _):
        await agent.initialize(protocol_version=1)
        session = (await agent.new_session(cwd=os.getcwd(), mcp_servers=[])).session_id
        print((await agent.prompt(session_id=session, prompt=go)).stop_reason)
        try:
            await agent.prompt(session_id=session, prompt=go)
        except acp.RequestError as error:
            print("threw", error)

asyncio.run(main())
"""

APP_SERVER = """
import shutil, sys
sys.path.append(%r)
from openai_codex import Codex, CodexConfig

with Codex(CodexConfig(codex_bin=shutil.which("codex"))) as codex:
    thread = codex.thread_start()
    print(thread.run("go").final_response)
    try:
        thread.run("go")
    except Exception as error:
        print("threw", error)
"""


def test_acp_sdk(run_scenario):
    lines = screen(run_scenario, sys.executable, "loop.py", ACP, "claude")
    assert {"AgentMessageChunk", "ToolCallStart", "ToolCallProgress", "UsageUpdate", "end_turn"} <= set(lines)
    assert "threw Internal error: API Error: Request rejected (429) · Rate limit exceeded" in lines


def test_app_server_sdk(run_scenario, tmp_path):
    install = [
        BIN / "uv",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--python",
        sys.executable,
        "--target",
        tmp_path / "sdk",
    ]
    subprocess.run([*install, "openai-codex==0.167.0"], check=True)
    lines = screen(run_scenario, sys.executable, "loop.py", APP_SERVER % str(tmp_path / "sdk"), "codex")
    assert lines == ["Bye", "threw exceeded retry limit, last status: 429 Too Many Requests"]


INTERRUPTS = """
import asyncio
import claude_agent_sdk as sdk

async def refuse(tool, given, context):
    print("asked", tool, given["command"])
    return sdk.PermissionResultDeny(message="no")

async def main():
    async with sdk.ClaudeSDKClient(sdk.ClaudeAgentOptions(can_use_tool=refuse)) as client:
        for _ in range(2):
            await client.query("go")
            async for message in client.receive_response():
                if isinstance(message, sdk.AssistantMessage) and "Stuck" in str(message.content):
                    await client.interrupt()
                if isinstance(message, sdk.ResultMessage):
                    print(message.subtype)

asyncio.run(main())
"""


def test_the_claude_sdk_is_asked_for_permission_and_can_interrupt_a_turn(run_scenario):
    tasks = {"stuck": '{ say = "Stuck" }, { hang = true }', "asks": '{ ask = "make" }'}
    scenario = "sentinel = false\n" + "".join(
        f'[[task]]\nid = "{name}"\nsteps = [{steps}]\n' for name, steps in tasks.items()
    )
    command = json.dumps([sys.executable, "-c", INTERRUPTS])
    profile = f'name = "sdk"\ncommand = {command}\nwork = "iterations"\nmax_gap_s = 30\n'
    history = run_scenario(scenario, profile).history
    assert [line.text for line in history.seen.last_snapshot.lines] == [
        "error_during_execution",
        "asked Bash make",
        "success",
    ]
    assert [call.outcome for call in history.task_calls] == ["stopped", "success"]
