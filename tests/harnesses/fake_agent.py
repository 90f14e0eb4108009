"""A fake agent that shares no code with the canary's stubs, and imports only the standard library.

For each prompt it runs the few lines in `$FAKE_AGENT/behaviour.py`. They may use `call`, which counts the prompts
from 1, `prompt`, and the functions and modules of this file. It answers as `claude -p --output-format stream-json`
does, or as the Claude SDK's CLI does, or over ACP, whichever way it is started.
"""

import fcntl
import json
import os
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["FAKE_AGENT"])
IS_ACP = "acp" in Path(sys.argv[0]).name
SESSION = "11111111-1111-4111-8111-111111111111"
request_id = None  # Of the ACP prompt that is being answered.


def send(**message):
    sys.stdout.buffer.write(json.dumps(message, separators=(",", ":"), ensure_ascii=False).encode() + b"\n")
    sys.stdout.flush()


def say(text):
    content = {"type": "text", "text": text}
    if IS_ACP:
        update = {"sessionUpdate": "agent_message_chunk", "content": content}
        send(jsonrpc="2.0", method="session/update", params={"sessionId": SESSION, "update": update})
    else:
        message = {"role": "assistant", "model": "fake", "content": [content]}
        send(type="assistant", message=message, parent_tool_use_id=None, session_id=SESSION)


def result(text, is_error=False, **more):
    figures = {"duration_ms": 1, "duration_api_ms": 1, "num_turns": 1, "total_cost_usd": 0.01}
    usage = {"input_tokens": 10, "output_tokens": 5}
    frame = {"subtype": "success", "is_error": is_error, "result": text, "session_id": SESSION, "usage": usage}
    send(type="result", **{**frame, **figures, **more})


def succeed(text="I did a piece of the work.", **more):
    say(text)
    if IS_ACP:
        send(jsonrpc="2.0", id=request_id, result={"stopReason": "end_turn"})
    else:
        result(text, **more)


def fail(text):
    """As the real CLI reports an error of the API."""
    if IS_ACP:
        send(jsonrpc="2.0", id=request_id, error={"code": -32603, "message": text})
    else:
        say(text)
        result(text, is_error=True)


def note(name):
    """Leaves a mark that the test can wait for."""
    (FOLDER / name).touch()


def hang():
    note("hanging")
    time.sleep(3600)


def answer(prompt):
    with open(FOLDER / "prompts", "a+", encoding="utf-8") as prompts:
        fcntl.flock(prompts, fcntl.LOCK_EX)
        print(json.dumps(prompt), file=prompts, flush=True)
        prompts.seek(0)
        call = len(prompts.readlines())
    if not IS_ACP:
        send(type="system", subtype="init", session_id=SESSION, model="fake", tools=[], mcp_servers=[])
    exec((FOLDER / "behaviour.py").read_text(encoding="utf-8"), {**globals(), "call": call, "prompt": prompt})


def serve_acp():
    global request_id
    replies = {"initialize": {"protocolVersion": 1, "agentCapabilities": {}}, "session/new": {"sessionId": SESSION}}
    for message in map(json.loads, sys.stdin):
        if message.get("method") == "session/prompt":
            request_id = message["id"]
            answer(json.dumps(message["params"]["prompt"]))
        elif "id" in message:
            send(jsonrpc="2.0", id=message["id"], result=replies.get(message["method"], {}))


def serve_sdk():
    for message in map(json.loads, sys.stdin):
        if message["type"] == "control_request":
            response = {"subtype": "success", "request_id": message["request_id"], "response": {}}
            send(type="control_response", response=response)
        elif message["type"] == "user":
            answer(json.dumps(message["message"]["content"]))


def run(line):
    subprocess.run(line, shell=True, check=True, stdout=subprocess.DEVNULL)


if {"--version", "-v"} & set(sys.argv):
    print("2.1.358 (Claude Code)")
elif IS_ACP:
    serve_acp()
elif "--input-format" in sys.argv:
    serve_sdk()
else:
    answer(" ".join(sys.argv[1:]) + sys.stdin.read())
