"""What `runplan` does where Linux's own mechanisms are missing, as on macOS."""

import errno
import fcntl
import json
import os
import sys

import psutil
import pytest

from canary.runplan.host import journal
from support import without_linux
from support.common import alive, pid_in
from support.without_linux import SETSID, needs_plain_orphans

pytestmark = needs_plain_orphans

NEW_GROUP = "perl -e 'setpgrp; exec @ARGV'"
# How an agent starts a child outside its own group, by the one sign that is left to know it by.
ORPHANS = {
    "session": (NEW_GROUP, "cd /"),
    "folder": (SETSID, ":"),
}


@pytest.fixture(autouse=True)
def like_macos(project, tmp_path):
    project.env |= without_linux.variables(tmp_path, project.env["PATH"])
    yield
    for file in project.fake.glob("*.pid"):
        if alive(pid := pid_in(file)):
            psutil.Process(pid).kill()


def leaves(sign, name="child"):
    start, first = ORPHANS[sign]
    return f"""({start} sh -c '{first}; echo $$ > "$FAKE/{name}.pid"; exec sleep 600' &)"""


@pytest.mark.parametrize("sign", ["session", "folder"])
def test_an_orphan_whose_environment_is_hidden_ends_with_its_task(project, sign):
    project.plan("a", "b", settings="review = false\njobs = 2")
    project.agent("a", f"{leaves(sign)}; hold first; work; succeed")
    project.agent("b", f"{leaves(sign, 'neighbour')}; hold second; work; succeed")
    live = project.start()
    child, neighbour = pid_in(project.fake / "child.pid"), pid_in(project.fake / "neighbour.pid")
    project.release("first")
    live.expect("task a done")
    assert (alive(child), alive(neighbour)) == (False, True)
    assert "Traceback" not in live.printed


@pytest.mark.parametrize("sign", ["session", "folder"])
def test_an_interrupt_leaves_no_orphan(project, sign):
    project.plan("a")
    project.agent("a", f"{leaves(sign)}; hold gate")
    live = project.start()
    child = pid_in(project.fake / "child.pid")
    pid_in(project.fake / "gate.pid")
    live.process.terminate()
    live.finish()
    assert not alive(child)


def test_a_resume_ends_the_shells_that_a_killed_run_left(project):
    project.plan("a")
    project.agent("a", f'if [ "$nth" = 1 ]; then {leaves("folder")}; hold gate; fi; work; succeed')
    live = project.start()
    left = [pid_in(project.fake / "child.pid"), pid_in(project.fake / "gate.pid")]
    live.process.kill()
    live.process.wait()
    assert project.runplan("resume").returncode == 0
    assert not any(map(alive, left))


def test_a_report_that_is_longer_than_a_fifo_holds_reaches_the_journal(project):
    tools = [{"name": f"tool{number}", "description": "d" * 1000} for number in range(100)]
    (project.fake / "reply").write_text(json.dumps({"id": 1, "result": {"tools": tools}}) + "\n")
    server = ["sh", "-c", f"read -r _; cat {project.fake}/reply; cat > /dev/null"]
    project.plan("a", settings=f"review = false\nmcp.docs.command = {json.dumps(server)}")
    (project.fake / "client.py").write_text(CLIENT)
    project.agent("a", f'{sys.executable} "$FAKE/client.py" "$@"; work; succeed')
    assert project.run().returncode == 0
    assert "tool99" in (project.run_folder / "journal.jsonl").read_text()


CLIENT = """import json, os, subprocess, sys
given = sys.argv[sys.argv.index("--mcp-config") + 1]
server = json.loads(open(given).read() if os.path.exists(given) else given)["mcpServers"]["docs"]
tap = subprocess.Popen([server["command"], *server["args"]], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
tap.stdin.write(b'{"id": 1, "method": "tools/list"}\\n')
tap.stdin.flush()
tap.stdout.readline()
tap.communicate()
"""


@pytest.mark.parametrize(("is_supported", "expected"), [(True, ["full"]), (False, ["full", "plain"])])
def test_a_durable_record_is_written_past_the_drives_cache(monkeypatch, is_supported, expected):
    calls = []

    def full_sync(_fd, command):
        assert command == fcntl.F_FULLFSYNC
        calls.append("full")
        if not is_supported:
            raise OSError(errno.ENOTSUP, "not on this file system")

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("plain"))
    journal._write_through(0)
    assert calls == expected
