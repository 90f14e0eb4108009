"""Our own parsers take anything: they give a value or their own error, never another exception.

Each input is a valid one with some parts replaced, since noise alone would never get past the syntax. For a longer run:
`./tox -e test -- tests/test_parsers.py --hypothesis-profile long`.
"""

import contextlib
import copy
import json
import tomllib

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from canary.agents.task_scripts import scripts_for
from canary.engine.core import codec
from canary.engine.core.board import board
from canary.engine.core.catalogue import Catalogue
from canary.engine.core.display import decide
from canary.engine.core.errors import RunplanError
from canary.engine.core.events import NoteAdded
from canary.engine.core.listening import Listener
from canary.engine.core.masking import Secrets
from canary.engine.core.plan import parse_plan
from canary.engine.core.projections import View
from canary.engine.core.replies import READERS
from canary.engine.core.settings import parse_settings
from canary.engine.core.transcript import Transcript
from canary.engine.host.reader import RunReader
from canary.engine.host.runs import RunFolder
from canary.engine.web.http import ApiError
from canary.engine.web.window import note_in, viewer_name
from canary.execution.cases import load
from canary.model.baseline import load_baseline
from canary.model.errors import InputError
from canary.model.profile_loader import load_profile
from canary.model.toml_text import toml
from canary.onboarding.record import scenario_of
from canary.probe.compare import normal
from canary.probe.ingest import logs_in
from canary.probe.logs import shown
from canary.probe.replies import ProbeError, bounded
from support.common import ROOT
from support.stub_driver import StubDriver as Stage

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


def toml_like(name):
    def text(table):
        return "".join(f"{toml(key)} = {toml(value)}\n" for key, value in table.items()).encode(errors="replace")

    return changed(tomllib.loads((SAMPLES / name).read_text()), VALUES).map(text) | st.binary(max_size=30)


def lines_like(text):
    records = [json.loads(line) for line in text.splitlines()]
    return changed(records).map(lambda changed: "".join(json.dumps(record) + "\n" for record in changed).encode())


def frames(agent, *argv):
    steps = [
        {"say": "hi"},
        {"write": "a", "text": "b"},
        {"deny": "c"},
        {"notice": "limit-warning"},
        {"result": "success"},
    ]
    return lines_like(Stage({"id": "a", "steps": steps}).call(agent, *argv, stdin="go").stdout)


FRAMES = frames("claude", "-p", "--verbose", "--output-format", "stream-json") | frames("codex", "exec", "--json")


def saved(factory, name, data):
    (path := factory.getbasetemp() / name).parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


@given(data=toml_like("scenario.toml"))
def test_a_scenario(tmp_path_factory, data):
    with contextlib.suppress(InputError):
        assert all(script.prompt for script in scripts_for(load(saved(tmp_path_factory, "s.toml", data)), 0))


@given(data=toml_like("profile.toml"))
def test_a_profile(tmp_path_factory, data):
    with contextlib.suppress(InputError):
        assert msgspec.json.encode(load_profile(str(saved(tmp_path_factory, "p.toml", data))))


@given(data=toml_like("runplan.toml"))
def test_the_settings(data):
    with contextlib.suppress(RunplanError):
        assert parse_settings(data, "runplan.toml").jobs >= 1


@given(data=lines_like((SAMPLES / "plan.jsonl").read_text()))
def test_a_plan(data):
    with contextlib.suppress(RunplanError):
        assert msgspec.json.encode(parse_plan(data, "plan"))


@given(table=changed(json.loads((SAMPLES / "baseline.json").read_text())))
def test_a_baseline(tmp_path_factory, table):
    with contextlib.suppress(InputError):
        assert load_baseline(saved(tmp_path_factory, "b.json", json.dumps(table).encode()), "my-loop", False).encode()


@given(data=lines_like((SAMPLES / "kinds.jsonl").read_text()))
def test_a_journal(tmp_path_factory, data):
    reader = RunReader(RunFolder(saved(tmp_path_factory, "run/journal.jsonl", data).parent))
    with contextlib.suppress(RunplanError):
        with reader.current() as (view, _):
            assert msgspec.json.encode([board(view, -1, False, 0, None), view.usage()])
        assert msgspec.json.encode(reader.events(0, 100))


def test_a_journal_cut_at_any_byte_opens_with_every_whole_record(tmp_path):
    whole, folder = (SAMPLES / "run" / "journal.jsonl").read_bytes(), RunFolder(tmp_path)
    with folder.journal.open("wb", buffering=0) as file:
        for size in range(len(whole)):
            file.write(whole[size : size + 1])
            run, read = folder.fold()
            assert (run.seq, read) == (whole.count(b"\n", 0, size + 1), whole.rfind(b"\n", 0, size + 1) + 1)


@given(data=FRAMES, agent=st.sampled_from(list(READERS)), cut=st.integers(0, 3000))
def test_an_agents_reply(data, agent, cut):
    logs = []
    for pieces in ([data], [data[:cut], data[cut:]]):
        transcript = Transcript(Secrets(["a-secret-key"]), READERS[agent]())
        logs.append("".join(transcript.feed("stdout", piece)[1] for piece in pieces).encode())
    assert logs[0] == logs[1]


@given(data=FRAMES)
def test_a_transcript_to_record(tmp_path_factory, data):
    with contextlib.suppress(InputError):
        text = scenario_of(saved(tmp_path_factory, "t.jsonl", data), None)
        assert tomllib.loads(text.encode(errors="replace").decode())["task"]


@given(
    reply=changed(
        {"id": 1, "result": {"tools": [{"name": "a", "description": "b"}], "nextCursor": ""}, "error": {"message": "m"}}
    )
)
def test_an_mcp_servers_reply(reply):
    listener, catalogue = Listener(), Catalogue(Secrets(), task_id="t", server="s")
    listener.from_agent(b'{"id": 1, "method": "tools/list"}')
    for record in filter(None, map(catalogue.take, listener.from_server(json.dumps(reply).encode()).splitlines())):
        View().apply(record)
        assert decide(codec.fit(record, Secrets())).lines


EVENT = {"executionId": "e", "message": "m", "level": "info", "data": {"k": [1]}, "source": "s", "ts": 1.8e12}


@given(body=changed([EVENT, EVENT]).map(lambda events: json.dumps(events).encode()) | st.binary(max_size=30))
def test_an_ingested_body(body):
    with contextlib.suppress(ProbeError):
        for log in logs_in(body):
            row = {"atMs": log.at_ms, "message": log.message, "data": log.data}
            assert normal(row, []) is not None
            assert msgspec.json.encode(bounded({"logs": list(shown([row]))}))


@given(
    body=changed({"text": "t", "about": "a", "author": "b"}).map(json.dumps).map(str.encode) | st.binary(max_size=30)
)
def test_a_posted_note(body):
    with contextlib.suppress(ApiError):
        note = note_in(body)
        assert note_in(b"\xef\xbb\xbf" + body) == note
        record = NoteAdded(seq=1, ts="t", run_id="r", author=viewer_name(note.author), text=note.text, about=note.about)
        assert codec.decode(codec.encode(record)) == record
        assert not set("".join(decide(record).lines)) & set("\n\r\x1b\0")
