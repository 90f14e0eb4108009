"""The display policy, and the terminal as its one consumer."""

import ast
import io

import msgspec
import pytest

from canary.runplan.core.records import events as ev
from canary.runplan.core.views import display
from canary.runplan.host.terminal import Terminal
from support.common import ROOT
from support.world import World, error, reply

FULL = {"failure_class": "agent-error", "cause": "it broke", "log_path": "/logs/a.log", "log_tail": "last words"}


def sample(kind):
    required = {field.name: "x" for field in msgspec.structs.fields(kind) if field.required}
    return kind(**required)


def beat(stalled, attempt="a.1"):
    return ev.AttemptHeartbeat(task_id="a", attempt_id=attempt, stalled=stalled, idle_ms=5000)


def printed(records, verbose=False):
    terminal = Terminal(io.BytesIO(), verbose)
    for record in records:
        terminal.offer(record)
    return terminal.stream.getvalue().decode().splitlines()


@pytest.mark.parametrize("kind", ev.KINDS, ids=ev.KINDS.values())
def test_no_kind_is_silent(kind):
    assert kind in display.POLICY
    lines = display.decide(sample(kind)).lines
    assert lines
    assert all(line.strip() for line in lines)
    assert printed([beat(True) if kind is ev.AttemptHeartbeat else sample(kind)], verbose=True)


def test_a_kind_without_an_entry_gets_the_info_default(monkeypatch):
    monkeypatch.delitem(display.POLICY, ev.TaskDone)
    assert display.decide(ev.TaskDone(task_id="a")) == ("info", ["task.done a"])


@pytest.mark.parametrize(
    ("missing", "lines"),
    [
        (None, ["task a blocked: agent-error (it broke)", "log: /logs/a.log", "| last words"]),
        ("log_path", ["task a blocked: agent-error (it broke)", "| last words"]),
        ("log_tail", ["task a blocked: agent-error (it broke)", "log: /logs/a.log"]),
        ("cause", ["task a blocked: agent-error", "log: /logs/a.log", "| last words"]),
        ("failure_class", ["task a blocked: unknown (it broke)", "log: /logs/a.log", "| last words"]),
    ],
)
def test_the_block_has_the_lines_that_exist(missing, lines):
    fields = {name: value for name, value in FULL.items() if name != missing}
    assert printed([ev.TaskQuarantined(task_id="a", **fields)]) == lines


def test_an_agent_cannot_add_a_line_or_an_escape_to_the_block():
    forged = "x)\ntask b blocked: timeout (\x1b]0;title\x07\x1b[31m\u2028"
    lines = printed([ev.TaskQuarantined(task_id="a", **{**FULL, "cause": forged, "log_tail": forged})])
    assert len(lines) == 3
    assert all(line.isprintable() for line in lines)


def test_the_heartbeat_edge_fires_once_for_a_stall_and_once_for_its_end():
    stalled, edges = frozenset(), []
    for record in [beat(False), *[beat(True)] * 10, beat(False), beat(False)]:
        stalled, edge = display.heartbeat_edge(stalled, record)
        edges.append(edge)
    assert edges == [False, True, *[False] * 9, True, False]


def test_ten_stalled_heartbeats_print_one_line_for_each_attempt():
    assert printed([beat(True)] * 10) == ["task a stalled: no output for 5 s"]
    assert len(printed([beat(True, "a.1"), beat(True, "b.1")] * 10)) == 2


def test_the_policy_knows_no_journal_and_writes_nothing():
    tree = ast.parse((ROOT / "canary/runplan/core/views/display.py").read_text())
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    called = {ast.unparse(node.func).split(".")[-1] for node in ast.walk(tree) if isinstance(node, ast.Call)}
    assert not {name for name in imported if "host" in name or "codec" in name}
    assert not called & {"print", "open", "write"}


def test_the_block_prints_when_it_is_offered_and_the_recap_only_repeats_it():
    records = World("a", "b", script={("a", "coder"): [reply(error("it broke"), 1)]}).start().records
    at = next(index for index, record in enumerate(records) if isinstance(record, ev.TaskQuarantined))
    block = display.decide(records[at]).lines
    assert at < len(records) - 2
    assert printed(records[: at + 1])[-3:] == block
    lines = printed(records)
    assert lines[-2:] == ["recap: a agent-error (it broke)", "run r partial: 1 of 2 tasks done; blocked: a"]
    decisions = [display.decide(record) for record in records if not isinstance(record, ev.AttemptHeartbeat)]
    assert lines[:-2] + lines[-1:] == [line for shown in decisions if shown.level != "detail" for line in shown.lines]
