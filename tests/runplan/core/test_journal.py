"""One emit, a journal that fails closed, and ids on every record."""

import re
from types import SimpleNamespace

import pytest

from canary.runplan.core.errors import RunplanError
from canary.runplan.core.messages import Emit
from canary.runplan.core.records import codec
from canary.runplan.core.records import events as ev
from canary.runplan.host.journal import Follower, Journal
from canary.runplan.host.loop import Host
from canary.runplan.host.runs import RunFolder
from support.common import ROOT
from support.world import World, error, fold, reply, result

STAMP = {"seq": 1, "ts": "2027-01-01T00:00:00.000Z", "run_id": "r"}


@pytest.fixture
def eventful():
    script = {
        ("unmarked", "coder"): [reply(result("no marker"))],
        ("verified", "check"): [reply(b"no\n", 1), reply()],
        ("costly", "coder"): [reply(error("over", subtype="error_max_budget_usd", total_cost_usd=2), 1)],
    }
    return World("unmarked", "verified", "costly", script=script).start()


def test_only_emit_writes_the_journal_or_offers_to_the_terminal():
    sources = {
        path: path.read_text() for path in (ROOT / "canary" / "runplan").rglob("*.py") if "simulator" not in path.parts
    }
    for call in (r"journal\.append\(", r"terminal\.offer\(", r"\bEmit\(record"):
        assert sum(len(re.findall(call, text)) for text in sources.values()) == 1, call
    assert re.search(
        r"def emit\(.*?journal\.append\(record\)\s+self\.terminal\.offer\(", "".join(sources.values()), re.S
    )


def test_each_record_is_offered_once_and_only_after_it_is_on_disk(eventful, tmp_path):
    path, offered = tmp_path / "journal.jsonl", []
    terminal = SimpleNamespace(offer=lambda record: offered.append((record, list(Follower(path).records())[-1])))
    Host(None, Journal(path), terminal, None, None)._perform([Emit(record) for record in eventful.records])
    assert offered == [(record, record) for record in eventful.records]


def test_a_quarantine_carries_its_evidence_and_keeps_its_own_phase():
    world = World("a").start()
    fields = {"failure_class": "gate-failed", "cause": "c", "log_path": "/l", "log_tail": "t", "phase": "quality"}
    line = codec.encode(world.core.context.emit(ev.TaskQuarantined(task_id="a", **fields)))
    assert b'"failureClass":"gate-failed","cause":"c","phase":"quality","logPath":"/l","logTail":"t"' in line


class Invented(ev.Event, kw_only=True, frozen=True, tag="task.invented"):
    pass


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (Invented(**STAMP), "undeclared journal event kind"),
        (ev.TaskDone(task_id="a"), "lacks its seq"),
        (ev.AttemptStarted(task_id="a", **STAMP), "lacks its attemptId"),
        (ev.TaskDone(task_id=None, **STAMP), "taskId"),
        (ev.TaskQuarantined(task_id="a", failure_class="bad-luck", **STAMP), "failureClass"),
    ],
)
def test_the_journal_refuses_what_the_format_does_not_declare(tmp_path, record, reason):
    journal = Journal(tmp_path / "journal.jsonl")
    with pytest.raises(codec.RefusedRecord, match=reason):
        journal.append(record)
    assert journal.path.read_bytes() == b""


def test_records_carry_their_ids(eventful):
    by_kind = {}
    for record in eventful.records:
        by_kind.setdefault(ev.KINDS[type(record)], []).append(record)
    scoped = {"verify.passed", "verify.failed", "verify.retry", "reply.unmarked", "budget.exhausted"}
    attempts = {"attempt.started", "attempt.heartbeat", "attempt.usage", "attempt.completed", "attempt.failed"}
    started = {(record.task_id, record.attempt_id) for record in by_kind["attempt.started"]}
    for kind in scoped | attempts:
        assert {(record.task_id, record.attempt_id) for record in by_kind[kind]} <= started
    assert len(started) == len(by_kind["attempt.started"])
    assert [record.seq for record in eventful.records] == list(range(1, len(eventful.records) + 1))
    assert {record.run_id for record in eventful.records} == {"r"}
    assert eventful.records[0].version == 2


def test_a_legacy_record_with_only_task_still_projects():
    lines = [b'{"kind":"task.done","task":"a"}', b'{"kind":"task.quarantined","task":"b","ts":1800000000000}']
    run = fold(map(codec.decode, lines))
    assert {task.id: task.status for task in run.tasks.values()} == {"a": "done", "b": "blocked"}


def test_a_later_runplans_kind_is_passed_over_and_a_later_format_is_refused():
    assert codec.decode(b'{"kind":"task.teleported","seq":2}') is None
    with pytest.raises(RunplanError, match="format version 3"):
        codec.decode(b'{"kind":"run.started","version":3}')


def test_a_journal_cut_at_any_byte_opens_with_its_whole_records(tmp_path):
    records = World("é").start().records[:5]
    data, path = b"".join(map(codec.encode, records)), tmp_path / "journal.jsonl"
    for length in range(len(data) + 1):
        path.write_bytes(data[:length])
        assert list(Follower(path).records()) == records[: data[:length].count(b"\n")]


def test_damage_in_the_middle_is_named_by_line(tmp_path):
    path = tmp_path / "journal.jsonl"
    path.write_bytes(b'\xef\xbb\xbf{"kind":"run.started"}\r\n\r\n{"kind":\n')
    with pytest.raises(RunplanError, match=r"journal\.jsonl:3: not a journal record"):
        list(Follower(path).records())


def test_an_odd_value_in_a_legacy_record_is_missing_data():
    record = codec.decode(b'{"kind":"attempt.failed","task":"a","failureClass":"verify","durationMs":12.5,"cause":"c"}')
    assert (record.task_id, record.failure_class, record.duration_ms, record.cause) == ("a", None, None, "c")
    with pytest.raises(ValueError, match="taskId"):
        codec.decode(b'{"kind":"task.done"}')


def test_a_long_journal_folds_in_batches_past_odd_lines_and_names_a_damaged_one(tmp_path):
    def beat(seq):
        return b'{"kind":"attempt.heartbeat","seq":%d,"taskId":"t%d"}\n' % (seq, seq)

    lines = [beat(seq) for seq in range(1, 9001)]
    lines[3000:3000] = [b'{"kind":"newer"}\n', b"\n", b'{"kind":"newer","text":"' + b"x" * 300_000 + b'"}\n']
    (folder := RunFolder(tmp_path)).journal.write_bytes(b"".join(lines) + b'{"torn')
    run, read = folder.fold()
    assert (list(run.tasks), read) == ([f"t{seq}" for seq in range(1, 9001)], len(b"".join(lines)))
    folder.journal.write_bytes(b"".join([*lines[:8000], beat(1).strip() + beat(2), *lines[8000:]]))
    with pytest.raises(RunplanError, match=r"journal\.jsonl:8001: not a journal record"):
        folder.fold()
