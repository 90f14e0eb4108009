import json

import msgspec
import pytest

from canary.runplan.core.records import codec
from canary.runplan.core.records import events as ev
from canary.runplan.core.text import wall_ms_of
from canary.runplan.core.views.board import board
from canary.runplan.core.views.projections import View
from canary.runplan.host.reader import RunReader
from canary.runplan.host.runs import RunFolder
from canary.runplan.web.views import PROJECTIONS
from support.world import START_MS, World, error, frame, reply, result, say

HOUR_MS = 3_600_000
LEGACY = [
    {"kind": "attempt.started", "task": "a"},
    {"kind": "attempt.failed", "task": "a"},
    {"kind": "attempt.started", "task": "a"},
    {"kind": "verify.passed", "task": "a"},
    {"kind": "task.done", "task": "a"},
]


def spent(tokens, cost_usd):
    return {"usage": {"input_tokens": tokens, "output_tokens": 1}, "total_cost_usd": cost_usd}


def view_of(records):
    view = View()
    for record in records:
        view.apply(record)
    return view


def reader_of(tmp_path, lines):
    (tmp_path / "journal.jsonl").write_bytes(b"".join(lines))
    return RunReader(RunFolder(tmp_path))


@pytest.fixture
def world():
    limit = frame(type="rate_limit_event", rate_limit_info={"status": "allowed_warning", "resetsAt": 1_800_000_900})
    script = {
        ("a", "coder"): [reply(limit + error("it broke", **spent(10, 0.1)), 1), reply(result(**spent(20, 0.2)))],
        ("b", "coder"): [reply(result(**spent(5, 0.4)))],
        ("held", "coder"): [reply(say("hm"), None)],
    }
    return World("a", "b", "held", settings="stall_s = 10", script=script).start()


def test_every_segment_has_its_agent_start_seq_and_duration(world):
    segments = [segment for segment in view_of(world.records).timeline(alive=True) if segment.task_id == "a"]
    assert [(s.phase, s.status, s.note) for s in segments] == [
        ("coder", "failed", "it broke"),
        ("coder", "done", None),
        ("verify", "done", None),
        ("review", "done", None),
    ]
    for segment in segments:
        assert START_MS <= wall_ms_of(segment.started_at) == START_MS + segment.t0 <= START_MS + world.ms
        assert world.records[segment.journal_seq - 1].attempt_id == segment.agent_id
        assert segment.duration_ms > 0


def test_decisions_and_rate_limits_are_the_records_themselves(world):
    view = view_of(world.records)
    assert view.decisions == world.of(ev.Decision) != []
    assert [(r.status, r.limit, r.resets_at) for r in view.rate_limits] == [
        ("allowed_warning", None, "2027-01-15T08:15:00.000Z")
    ]


def test_capabilities_follow_from_the_journal(world):
    def offered(records, alive):
        return {name for name, value in view_of(records).capabilities(alive).items() if value}

    assert offered([], alive=False) == set()
    assert offered(World("a").start().records, alive=False) == {"timeline", "attempts", "gates", "processes"}
    assert {"decisions", "ratelimits", "usage"} < offered(world.records, alive=True)
    assert [offered([ev.RunStarted(url="u")], alive) for alive in (True, False)] == [{"control"}, set()]


def test_usage_adds_up_from_attempt_to_task_to_run_and_is_null_where_absent(world):
    usage = view_of(world.records).usage()
    assert usage["attempts"]["r.a.1"] == ev.Usage(10, 1, None, None, 0.1)
    assert usage["tasks"] == {"a": ev.Usage(30, 2, None, None, 0.3), "b": ev.Usage(5, 1, None, None, 0.4), "held": None}
    assert usage["run"] == ev.Usage(35, 3, None, None, 0.7)
    assert view_of(World("a").start().records).usage()["run"] is None


def test_the_process_table_has_real_pids_and_never_calls_silence_running(world):
    def held(now_ms, alive=True):
        table = view_of(world.records).processes(START_MS + now_ms, alive)
        assert sorted(row.pid for row in table) == [1001 + n for n, spawn in enumerate(world.spawns) if spawn.stdin]
        assert {(row.state, row.stalled) for row in table if row.task_id != "held"} == {("exited", False)}
        (row,) = [row for row in table if row.task_id == "held"]
        assert row.last_activity
        return row.state, row.stalled

    assert held(1000) == ("running", False)
    assert held(1000, alive=False) == ("lost", False)
    assert held(11_000) == ("stalled", True)  # Its heartbeats have stopped.
    assert held(11_000, alive=False) == ("lost", False)
    world.wait(11)
    assert held(world.ms) == ("stalled", True)  # Its heartbeats go on, and say so.
    assert held(world.ms, alive=False) == ("lost", False)


def test_the_time_between_a_crash_and_the_resume_is_nobodys_work():
    world = World("a", script={("a", "coder"): [reply(say("hm"), None), reply(result())]}).start().wait(15)
    before = view_of(world.records)
    (lost,) = before.timeline(alive=False)
    assert (lost.status, lost.duration_ms) == ("lost", before.span_ms - lost.t0)
    world.ms += HOUR_MS
    view = view_of(world.resume().records)
    first, second, *_ = view.timeline(alive=True)
    assert (first.status, first.duration_ms, first.failure_class) == ("lost", lost.duration_ms, "interrupted")
    began_ms = before.span_ms + 1  # Git takes that long to answer here.
    assert (second.active_t0, second.t0) == (began_ms, began_ms + view.down_ms)
    assert view.span_ms < HOUR_MS < view.down_ms
    assert [row.state for row in view.processes(START_MS + world.ms, alive=True)][:2] == ["lost", "exited"]


def test_a_card_is_sent_again_when_its_outcome_changes_with_no_record_of_its_own(world):
    view, sent = view_of(world.records), {}

    def cards(since, alive):
        return [card["id"] for card in board(view, since, alive, START_MS, None, sent)["tasks"]]

    assert cards(-1, alive=True) == ["a", "b", "held"]
    assert cards(view.version, alive=True) == []
    assert cards(view.version, alive=False) == ["held"]


def test_a_legacy_journal_projects_nulls(tmp_path):
    reader = reader_of(tmp_path, [json.dumps(record).encode() + b"\n" for record in LEGACY])
    with reader.current() as (view, alive):
        shown = {name: msgspec.to_builtins(project(view, alive)) for name, project in PROJECTIONS.items()}
    assert [(s["taskId"], s["status"]) for s in shown["timeline"]] == [("a", "failed"), ("a", "lost")]
    assert {
        s[key] for s in shown["timeline"] for key in ("agentId", "startedAt", "t0", "durationMs", "journalSeq")
    } == {None}
    assert shown["decisions"] == shown["ratelimits"] == shown["processes"] == []
    assert set(shown["capabilities"].values()) == {False}
    assert [(r["seq"], r["taskId"], r["attemptId"]) for r in reader.events(3, 10)[0]] == [
        (4, "a", None),
        (5, "a", None),
    ]


def test_events_page_from_any_seq_and_a_request_decodes_only_what_is_new(tmp_path, monkeypatch):
    records = World(*(f"t{n}" for n in range(60))).start().records
    lines = [codec.encode(record) for record in records]
    reader = reader_of(tmp_path, lines[:-1])
    for since in range(len(records) - 2):
        assert [(r["seq"], r["attemptId"]) for r in reader.events(since, 2)[0]] == [
            (r.seq, getattr(r, "attempt_id", None)) for r in records[since : since + 2]
        ]
    decoded = []
    for name, decode in (("decode", codec.decode), ("decode_all", codec.decode_all)):
        monkeypatch.setattr(codec, name, lambda data, decode=decode: decoded.append(data) or decode(data))
    (tmp_path / "journal.jsonl").write_bytes(b"".join(lines))
    with reader.current() as (view, _):
        assert view.run.finished
    assert decoded == lines[-1:]


def test_a_retry_that_was_decided_and_has_not_run_is_not_counted():
    world = World("a", script={("a", "coder"): [reply(error("Overloaded", api_error_status=529), 1)]}).start()

    def retries():
        return board(view_of(world.records), -1, True, START_MS, None)["tasks"][0]["retries"]

    assert retries() == 0
    world.wait(2)
    assert retries() == 1


def test_a_run_that_a_usage_limit_ends_reads_as_stopped_though_a_task_has_landed():
    limit = reply(error("You've hit your usage limit", api_error_status=429), 1)
    world = World("a", "b", settings="jobs = 1", script={("b", "coder"): [limit]}).start()
    run = board(view_of(world.records), -1, False, START_MS, None)["run"]
    assert (run["status"], run["state"]) == ("partial", "stopped")
