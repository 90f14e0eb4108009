import json
import os
import subprocess
import sys

import pytest

from canary.runplan.core.messages import Exited, Tapped
from canary.runplan.core.records import events as ev
from support.common import DEADLINE_S
from support.world import World, reply

REQUEST = json.dumps({"id": 1, "method": "initialize", "params": {"padding": "x" * (1 << 20)}}).encode() + b"\n"


def test_a_server_whose_stdin_breaks_before_its_exit_is_seen_is_reported_by_that_exit(tmp_path):
    for name in ("reports", "gate"):
        os.mkfifo(tmp_path / name)
    server = ["sh", "-c", "exec 0<&-; read -r _ < gate; exit 3"]
    argv = [sys.executable, "-m", "canary.runplan.host.tap", "reports", *server]
    with (
        open(os.open(tmp_path / "reports", os.O_RDWR), "rb") as reports,
        subprocess.Popen(argv, cwd=tmp_path, stdin=subprocess.PIPE) as tap,
    ):
        try:
            tap.stdin.write(REQUEST * 2)  # More than a pipe holds: when this returns, the first has been refused.
        finally:
            (tmp_path / "gate").write_text("go\n")
        assert tap.wait(DEADLINE_S) == 3
        assert json.loads(reports.readline()) == {"connected": True}
        assert json.loads(reports.readline()) == {"failed": "it exited 3"}


PROBE = "server/discover"
REFUSE = """echo '{"id":0,"error":{"code":-32601,"message":"Method not found"}}'"""
ANSWER = """echo '{"id":0,"result":{}}'"""
LIST = """echo '{"id":1,"result":{"tools":[{"name":"search"}]}}'"""
STAY = "cat > /dev/null"
HEALTHY = (["initialize", "tools/list"], f"read -r _; {ANSWER}; read -r _; {LIST}; {STAY}")
EXITS_ON_PROBE = ([PROBE], "read -r _; echo 'expected initialize' >&2; exit 1")
REFUSES_PROBE = ([PROBE], f"read -r _; {REFUSE}; {STAY}")


def reports_of(folder, methods, script):
    """One connection through a real tap. The client waits for the answer to each request that can get one."""
    fifo = folder / "reports"
    os.mkfifo(fifo)
    argv = [sys.executable, "-m", "canary.runplan.host.tap", fifo, "sh", "-c", script]
    with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reports:
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as tap:
            for number, method in enumerate(methods):
                tap.stdin.write(json.dumps({"id": number, "method": method}).encode() + b"\n")
                tap.stdin.flush()
                if script != STAY:
                    tap.stdout.readline()
        fifo.unlink()
        return reports.read().splitlines()


def attempt_with(folder, *connections):
    settings = 'ladder = []\nmcp.docs.command = ["docs"]'
    world = World("a", settings=settings, script={("a", "coder"): [reply(code=None)]}).start()
    for connection in connections:
        for line in reports_of(folder, *connection):
            world.send(Tapped("a", "docs", line))
        world.wait(0.1)
    return world


def causes(world):
    return [record.cause for record in world.of(ev.ServerFailed)]


@pytest.mark.parametrize(
    "connections",
    [
        pytest.param([REFUSES_PROBE, HEALTHY], id="refused"),
        pytest.param([([PROBE], STAY), HEALTHY], id="ignored"),
        pytest.param([EXITS_ON_PROBE, HEALTHY], id="exits"),
        pytest.param([HEALTHY, EXITS_ON_PROBE], id="the probe's end is heard last"),
        pytest.param([([PROBE, "initialize"], f"read -r _; {REFUSE}; read -r _"), HEALTHY], id="refuses, then exits"),
        pytest.param([([PROBE, "tools/list"], HEALTHY[1])], id="discover works"),
        pytest.param([([], STAY), HEALTHY], id="asked nothing"),
    ],
)
def test_a_server_is_not_dead_for_what_it_does_with_the_probe(tmp_path, connections):
    world = attempt_with(tmp_path, *connections).wait(10).send(Exited("a", 0))
    assert causes(world) == []
    assert [record.tool_count for record in world.of(ev.AttemptTools)] == [1]


@pytest.mark.parametrize(
    ("connections", "cause"),
    [
        ([EXITS_ON_PROBE, (["initialize"], "read -r _; exit 3")], "it exited 3"),
        ([REFUSES_PROBE, (["initialize"], REFUSES_PROBE[1])], "it refused initialize: Method not found"),
        ([([PROBE, "initialize"], STAY)], "it had not answered when the agent gave it up"),
        ([([PROBE, "tools/list"], f"read -r _; {ANSWER}; read -r _; exit 3")], "it exited 3"),
    ],
)
def test_a_server_that_fails_past_the_probe_is_said_at_once(tmp_path, connections, cause):
    assert causes(attempt_with(tmp_path, *connections)) == [cause]


def test_a_server_that_exits_on_the_probe_and_is_not_started_again_is_said_while_the_agent_works(tmp_path):
    assert causes(attempt_with(tmp_path, EXITS_ON_PROBE).wait(4)) == ["it exited 1: expected initialize"]


def test_a_refused_probe_with_nothing_after_it_is_said_when_the_attempt_ends(tmp_path):
    world = attempt_with(tmp_path, REFUSES_PROBE).wait(10)
    assert causes(world) == []
    world.send(Exited("a", 0))
    assert causes(world) == ["it did not accept server/discover, and the agent asked it nothing else"]
