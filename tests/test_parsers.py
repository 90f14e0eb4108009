"""Our own parsers take anything: they give a value or their own error, never another exception.

A parser that refused everything would keep that promise. So each must also accept its unchanged sample, and what it
accepts must read back the same once it is written out.

Each input is a valid one with some parts replaced, since noise alone would never get past the syntax. For a longer run:
`./tox -e test -- tests/test_parsers.py --hypothesis-profile long`.
"""

import contextlib
import copy
import json
import tomllib
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from canary.agents.task_scripts import scripts_for
from canary.errors import InputError
from canary.execution.cases import load
from canary.onboarding.record import scenario_of
from canary.probe.compare import normal
from canary.probe.ingest import logs_in
from canary.probe.logs import shown
from canary.probe.replies import ProbeError, bounded
from canary.runplan.core.agents.catalogue import Catalogue
from canary.runplan.core.agents.listening import McpObserver
from canary.runplan.core.agents.replies import READERS
from canary.runplan.core.agents.transcript import Transcript
from canary.runplan.core.errors import RunplanError
from canary.runplan.core.inputs.plan import parse_plan
from canary.runplan.core.inputs.settings import parse_settings
from canary.runplan.core.records import codec
from canary.runplan.core.records.events import NoteAdded, Tool
from canary.runplan.core.records.masking import Secrets
from canary.runplan.core.views.board import board
from canary.runplan.core.views.display import decide
from canary.runplan.core.views.projections import View
from canary.runplan.host.journal import Follower
from canary.runplan.host.reader import RunReader
from canary.runplan.host.runs import RunFolder
from canary.runplan.web.http import ApiError
from canary.runplan.web.window import note_in, viewer_name
from canary.spec.baseline import Baseline, load_baseline
from canary.spec.profile_loader import load_profile
from canary.text.toml_text import toml
from support.common import ROOT
from support.stub_driver import StubDriver

SAMPLES = ROOT / "tests" / "formats" / "v1"

TEXT = st.text(max_size=8) | st.sampled_from(
    ["", " ", "..", "/", "{{ x }}", "{{", "(", "\0", "a", "0001-01-01T00:00+23:00", "\u2028"]
)
SCALARS = TEXT | st.booleans() | st.integers(-2, 300) | st.sampled_from([2**63, 10**400, -1e308, 0.5, 1e-320])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2), max_leaves=3
)
JSON_VALUES = VALUES | st.sampled_from([None, float("nan"), float("inf"), "\ud800"])


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key)
        yield from places(item, (*path, key))


def changed(valid, values=JSON_VALUES):
    def apply(changes):
        result = copy.deepcopy(valid)
        for path, is_removed, value in changes:
            with contextlib.suppress(LookupError, TypeError):
                holder = result
                for key in path[:-1]:
                    holder = holder[key]
                if isinstance(holder, dict) and isinstance(path[-1], int):
                    continue  # An earlier change put a table where a list was, and no file has numbers for keys.
                holder[path[-1]] = copy.deepcopy(value)
                if is_removed:
                    del holder[path[-1]]
        return result

    return st.lists(st.tuples(st.sampled_from(list(places(valid))), st.booleans(), values), min_size=1, max_size=3).map(
        apply
    )


def as_toml(table):
    return "".join(f"{toml(key)} = {toml(value)}\n" for key, value in table.items()).encode(errors="replace")


def as_json(value):
    return json.dumps(value).encode()


def as_lines(records):
    return b"".join(as_json(record) + b"\n" for record in records)


def fields_of(value):
    """As plain tables, without what is None, which TOML cannot spell."""

    def given(item):
        if isinstance(item, dict):
            return {key: given(inner) for key, inner in item.items() if inner is not None}
        return [given(inner) for inner in item] if isinstance(item, list | tuple) else item

    return given(msgspec.to_builtins(value))


def toml_like(data):
    return changed(tomllib.loads(data.decode()), VALUES).map(as_toml) | st.binary(max_size=30)


def json_like(data):
    return changed(json.loads(data)).map(as_json) | st.binary(max_size=30)


def lines_like(data):
    return changed([json.loads(line) for line in data.splitlines()]).map(as_lines)


def frames(agent, *argv):
    steps = [
        {"say": "hi"},
        {"write": "a", "text": "b"},
        {"deny": "c"},
        {"notice": "limit-warning"},
        {"result": "success"},
    ]
    return StubDriver({"id": "a", "steps": steps}).call(agent, *argv, stdin="go").stdout.encode()


FRAMES = {
    "claude": frames("claude", "-p", "--verbose", "--output-format", "stream-json"),
    "codex": frames("codex", "exec", "--json"),
}
EVENT = {"executionId": "e", "message": "m", "level": "info", "data": {"k": [1]}, "source": "s", "ts": 1.8e12}
MCP_REPLY = {
    "id": 1,
    "result": {"tools": [{"name": "a", "description": "b"}], "nextCursor": ""},
    "error": {"message": "m"},
}


def saved(path, data):
    path.write_bytes(data)
    return path


# Each `read_` function gives the parser's value, after using it as the product would. Each `write_` is its inverse.


def read_scenario(data, folder):
    scenario = load(saved(folder / "s.toml", data))
    assert all(script.prompt for script in scripts_for(scenario, 0))
    return scenario.file


def read_profile(data, folder):
    return load_profile(str(saved(folder / "p.toml", data))).file


def read_settings(data, _):
    return parse_settings(data, "runplan.toml")


def write_toml(value):
    return as_toml(fields_of(value))


def read_plan(data, _):
    """Prose is flattened into words for the prompt, so there is no writing it back."""
    plan = parse_plan(data, "plan")
    return json.loads(msgspec.json.encode([plan.meta, *plan.tasks]))


def write_plan(records):
    meta, *tasks = records
    return as_lines([{"type": "meta", **meta}, *({"type": "task", **task} for task in tasks)])


def read_baseline(data, folder):
    return load_baseline(saved(folder / "b.json", data), "my-loop", False)


def read_journal(data, folder):
    path = saved(folder / "journal.jsonl", data)
    reader = RunReader(RunFolder(folder))
    with reader.current() as (view, _):
        assert msgspec.json.encode([board(view, -1, False, 0, None), view.usage()])
    assert msgspec.json.encode(reader.events(0, 100))
    return list(Follower(path).records())


def write_journal(records):
    """Not by the codec, which refuses to write what only an older harness would have."""
    return msgspec.json.Encoder().encode_lines(records)


def read_events(data, _):
    logs = logs_in(data)
    for log in logs:
        row = {"atMs": log.at_ms, "message": log.message, "data": log.data}
        assert isinstance(normal(row, []), str)
        assert msgspec.json.encode(bounded({"logs": list(shown([row]))}))
    return logs


def write_events(logs):
    return as_json(
        [
            {
                "executionId": log.execution,
                "message": log.message,
                "level": log.level,
                "hypothesisId": log.hypothesis,
                "data": json.loads(log.data or "null"),
                "source": log.source,
                "ts": log.at_ms,
            }
            for log in logs
        ]
    )


def read_note(data, _):
    note = note_in(data)
    assert note_in(b"\xef\xbb\xbf" + data) == note
    record = NoteAdded(seq=1, ts="t", run_id="r", author=viewer_name(note.author), text=note.text, about=note.about)
    assert codec.decode(codec.encode(record)) == record
    assert not set("".join(decide(record).lines)) & set("\n\r\x1b\0")
    return note


class Format(NamedTuple):
    sample: bytes
    variants: Callable
    read: Callable
    write: Callable
    refusal: type[Exception]


def sample(name):
    return (SAMPLES / name).read_bytes()


FORMATS = {
    "scenario": Format(sample("scenario.toml"), toml_like, read_scenario, write_toml, InputError),
    "profile": Format(sample("profile.toml"), toml_like, read_profile, write_toml, InputError),
    "settings": Format(sample("runplan.toml"), toml_like, read_settings, write_toml, RunplanError),
    "plan": Format(sample("plan.jsonl"), lines_like, read_plan, write_plan, RunplanError),
    "baseline": Format(sample("baseline.json"), json_like, read_baseline, Baseline.encode, InputError),
    "journal": Format(sample("kinds.jsonl"), lines_like, read_journal, write_journal, RunplanError),
    "events": Format(as_json([EVENT, EVENT]), json_like, read_events, write_events, ProbeError),
    "note": Format(b'{"text": "t", "about": "a", "author": "b"}', json_like, read_note, msgspec.json.encode, ApiError),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("parsed")


@pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)
def test_the_unchanged_sample_is_accepted_and_round_trips(form, folder):
    value = form.read(form.sample, folder)
    assert value
    assert form.read(form.write(value), folder) == value


@pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)
def test_a_changed_sample_is_refused_or_round_trips(form, folder):
    accepted = []

    @given(data=form.variants(form.sample))
    def check(data):
        try:
            value = form.read(data, folder)
        except form.refusal:
            return
        assert form.read(form.write(value), folder) == value
        accepted.append(data)

    check()
    assert accepted, "every variant was refused, so no round trip was tried"


def test_a_journal_cut_at_any_byte_opens_with_every_whole_record(tmp_path):
    whole, folder = (SAMPLES / "run" / "journal.jsonl").read_bytes(), RunFolder(tmp_path)
    with folder.journal.open("wb", buffering=0) as file:
        for size in range(len(whole)):
            file.write(whole[size : size + 1])
            run, read = folder.fold()
            assert (run.seq, read) == (whole.count(b"\n", 0, size + 1), whole.rfind(b"\n", 0, size + 1) + 1)


def transcribed(agent, pieces):
    reader = READERS[agent]()
    transcript = Transcript(Secrets(["a-secret-key"]), reader)
    return "".join(transcript.feed("stdout", piece)[1] for piece in pieces).encode(), reader.result


CHANGED_FRAMES = st.one_of(*map(lines_like, FRAMES.values()))


@pytest.mark.parametrize("agent", FRAMES)
def test_an_agents_unchanged_reply_is_read_as_a_success(agent):
    log, result = transcribed(agent, [FRAMES[agent]])
    assert b"hi" in log.splitlines()
    assert result.failure_class is None


@given(data=CHANGED_FRAMES, agent=st.sampled_from(list(READERS)), cut=st.integers(0, 3000))
def test_an_agents_reply_reads_the_same_however_it_is_cut(data, agent, cut):
    assert transcribed(agent, [data]) == transcribed(agent, [data[:cut], data[cut:]])


def recorded(data, folder):
    return scenario_of(saved(folder / "t.jsonl", data), None).encode(errors="replace")


@pytest.mark.parametrize("agent", FRAMES)
def test_an_unchanged_transcript_is_recorded_as_a_scenario_that_loads(agent, folder):
    (task,) = read_scenario(recorded(FRAMES[agent], folder), folder).task
    assert (task.expect, bool(task.steps)) == ("done", True)


@given(data=CHANGED_FRAMES)
@example(data=b'{"type":NaN}')
@example(data=b'{"type":"result","cost":1e999}')
def test_a_changed_transcript_is_refused_or_recorded_as_a_scenario_that_loads(folder, data):
    try:
        text = recorded(data, folder)
    except InputError:
        return
    assert read_scenario(text, folder).task


def records_of(reply):
    observer, catalogue = McpObserver(), Catalogue(Secrets(), task_id="t", attempt_id="a", server="s")
    observer.from_agent(b'{"id": 1, "method": "tools/list"}')
    return list(filter(None, map(catalogue.take, observer.from_server(as_json(reply)).splitlines())))


def test_an_mcp_servers_unchanged_reply_lists_its_tool():
    (record,) = records_of(MCP_REPLY)
    assert record.tools == [Tool("a", "b")]


@given(reply=changed(MCP_REPLY))
def test_what_is_made_of_an_mcp_servers_reply_round_trips_through_the_journal(reply):
    for record in records_of(reply):
        stored = codec.fit(msgspec.structs.replace(record, seq=1, ts="t", run_id="r"), Secrets())
        assert codec.decode(codec.encode(stored)) == stored
        View().apply(stored)
        assert decide(stored).lines
