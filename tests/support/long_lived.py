"""A bare JSON-RPC client for a real stub process."""

import contextlib
import itertools
import json
import subprocess
from typing import get_args

from canary.execution.cases import open_stubs
from canary.spec import Failure

_STEPS = """{ say = "Hello" }, { write = "x.txt", text = "x" }, { deny = "y.txt" }, { tool = "ls", text = "x" },
    { ask = "make" }, { notice = "reconnect" }, { notice = "limit-warning" }, { notice = "unknown-frame" }"""
_FAILURES = [f'{{ fail = "{name}" }}' for name in get_args(Failure) if name != "refuses-to-start"]
EVERY_STEP = "".join(
    f'[[task]]\nid = "t{number}"\nsteps = [{steps}]\n' for number, steps in enumerate([_STEPS, *_FAILURES])
)


class Client:
    def __init__(self, process, stubs, folder):
        self.process, self.stubs, self.folder = process, stubs, str(folder)
        self.heard = []
        self._ids = itertools.count(1)

    def post(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        self.process.stdin.flush()

    def send(self, method, **params):
        self.post(id=(number := next(self._ids)), method=method, params=params)
        return number

    def until(self, fits):
        """On the way, it grants whatever the agent asks."""
        while True:
            self.heard.append(message := json.loads(self.process.stdout.readline()))
            if "method" in message and "id" in message:
                option = message["params"].get("options", [{}])[0].get("optionId")
                result = {"decision": "accept", "outcome": {"outcome": "selected", "optionId": option}}
                self.post(id=message["id"], result=result)
            elif fits(message):
                return message

    def reply_to(self, number):
        return self.until(lambda message: message.get("id") == number)

    def ask(self, method, **params):
        return self.reply_to(self.send(method, **params))

    def prompt(self, session, text="go"):
        return self.send("session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}])

    def turn_of_thread(self, thread):
        started = self.ask("turn/start", threadId=thread, input=[{"type": "text", "text": "go"}])
        return started, self.until(lambda message: message.get("method") == "turn/completed")["params"]["turn"]


def open_session(agent):
    agent.ask("initialize", protocolVersion=1)
    return agent.ask("session/new", cwd=agent.folder, mcpServers=[])["result"]["sessionId"]


def open_thread(agent):
    agent.ask("initialize", clientInfo={"name": "test", "version": "1"})
    return agent.ask("thread/start", cwd=agent.folder)["result"]["thread"]["id"]


@contextlib.contextmanager
def talking_to(command, scenario, folder):
    (folder / "turns.toml").write_text("version = 1\n" + scenario)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        open_stubs(str(folder / "turns.toml"), "iterations", "DONE", None) as stubs,
        subprocess.Popen(command.split(), env=stubs.env, **pipes) as process,
    ):
        try:
            yield Client(process, stubs, folder)
        finally:
            process.kill()
