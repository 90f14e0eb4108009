"""The tool catalogue: its bounds, and its way through the journal, a restart, the API and the WebSocket."""

import json
import sys

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from canary.bundled import bundled
from canary.execution.cases import open_stubs
from canary.runplan.core.agents.catalogue import Catalogue
from canary.runplan.core.agents.listening import McpObserver
from canary.runplan.core.records.masking import Secrets
from support.common import DEADLINE_S, until

SCENARIO = """version = 1
[[task]]
id = "a"
match = "# Task a"
steps = [{ call_tool = "docs/tool_001", text = '{"q": "an-argument"}' }, { hold = true }]
when = [{ attempt = 1, steps = [{ list_tools = "docs" }, { fail = "overload" }] }]
"""


def recorded(*pages, secrets=(), whole=True):
    observer, catalogue = McpObserver(), Catalogue(Secrets(secrets), task_id="t", server="s")
    for number, tools in enumerate(pages):
        params = {"cursor": "c"} if number else {}
        observer.from_agent(json.dumps({"id": number, "method": "tools/list", "params": params}).encode())
        more = {"nextCursor": "c"} if number + 1 < len(pages) or not whole else {}
        record = catalogue.take(
            observer.from_server(json.dumps({"id": number, "result": {"tools": tools, **more}}).encode())
        )
    return record or catalogue.close()


@pytest.mark.parametrize(("count", "kept", "truncated"), [(0, 0, False), (128, 128, False), (129, 128, True)])
def test_the_first_128_by_name_are_kept_with_the_full_count(count, kept, truncated):
    tools = [{"name": f"t{number:03d}", "inputSchema": {}} for number in reversed(range(count))]
    record = recorded(tools[:100], tools[100:])
    assert (record.tool_count, record.tools_truncated) == (count, truncated)
    assert [tool.name for tool in record.tools] == [f"t{number:03d}" for number in range(kept)]


def test_a_nameless_tool_is_counted_and_an_unfinished_list_is_marked():
    record = recorded([{"name": " "}, {"name": 7}, "odd", {"name": "a", "description": None}])
    assert (record.tool_count, [tool.name for tool in record.tools], record.tools_truncated) == (4, ["a"], True)
    assert recorded([{"name": "a"}], whole=False).tools_truncated


@pytest.mark.parametrize(
    ("description", "kept", "cut"),
    [
        ("設" * 400, "設" * 341, True),
        ("é" * 512, "é" * 512, False),
        ("x" * 1020 + "a-long-secret", "x" * 1020 + "[mas", True),
    ],
)
def test_a_description_is_masked_and_then_cut_between_characters(description, kept, cut):
    (tool,) = recorded([{"name": "a", "description": description}], secrets=["a-long-secret"]).tools
    assert (tool.description, tool.cut) == (kept, cut)


def test_a_catalogue_reaches_every_view_and_a_superseded_attempt_keeps_only_its_count(project, tmp_path):
    server = [sys.executable, str(bundled() / "stubs" / "mcp_server.py"), '{"tools": 129}', "https://host.example/k"]
    dead = ["sh", "-c", 'echo "no way to https://user@host.example/k with $DOCS_KEY" >&2; exit 3']
    tables = {"docs": server, "dead": dead, "absent": ["no-such-server"]}
    settings = "".join(f"mcp.{name}.command = {json.dumps(command)}\n" for name, command in tables.items())
    project.plan("a", settings="review = false\n" + settings)
    (tmp_path / "s.toml").write_text(SCENARIO)
    with open_stubs(str(tmp_path / "s.toml"), "tasks", "STATUS: done", None) as stubs:
        project.env |= {"PATH": f"{stubs.bin}:{project.env['PATH']}", "DOCS_KEY": "a-key-of-the-users"}
        live, collector, run = project.start(), project.start("serve"), project.run_folder.name
        live.expect(r"task a goes without MCP server dead: it exited 3: no way to \[url\] with \[masked\]")
        live.expect("task a goes without MCP server absent: cannot start no-such-server")
        stubs.wait_for_hold("a")

        def catalogues(attempts):
            return [
                [(s["status"], s["toolCount"], s["tools"] and len(s["tools"])) for s in a["mcpServers"]]
                for a in attempts
            ]

        failed = [("failed", None, None)] * 2
        with connect(f"ws{live.url[4:]}/runs/current/socket?since=1", proxy=None) as socket:
            records = (json.loads(socket.recv(DEADLINE_S)) for _ in iter(int, 1))
            listed = (record for record in records if record["kind"] == "attempt.tools")
            first, second = next(listed), next(listed)
        assert (first["toolCount"], first["tools"], second["toolsTruncated"], len(second["tools"])) == (
            129,
            None,
            True,
            128,
        )
        assert catalogues(live.get(f"/runs/{run}/attempts").json())[0] == [("listed", 129, None), *failed]

        live.process.kill()
        live.process.wait()
        resumed = project.start("resume")
        resumed.expect("goes without MCP server absent")
        with connect(f"ws{collector.url[4:]}/runs/{run}/socket", proxy=None) as socket:
            until(lambda: stubs.calls[1].ended)
            stubs.release("a")
            seqs = [json.loads(message)["seq"] for message in socket]
        assert resumed.finish() == 0
    assert seqs == [record["seq"] for record in project.records()]
    assert catalogues(collector.get(f"/runs/{run}/attempts").json()) == [
        [("listed", 129, kept), *failed] for kept in (None, None, 128)
    ]
    stored = (project.run_folder / "journal.jsonl").read_text() + (project.run_folder / "setup.json").read_text()
    assert [
        word for word in ("inputSchema", "an-argument", "host.example", "a-key-of-the-users") if word in stored
    ] == []
    assert list(project.run_folder.rglob("*.fifo")) == []
    for url, origin, status in ((f"/runs/{run}/socket", "https://site.example", 403), ("/runs/none/socket", None, 404)):
        with pytest.raises(InvalidStatus, match=str(status)):
            connect(f"ws{collector.url[4:]}{url}", origin=origin, proxy=None)
