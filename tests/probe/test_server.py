"""The probe's tools and its ingest route, through the SDK's client and real HTTP."""

import json
import re
import shutil
import signal
import socket
import sqlite3
import sys
from pathlib import Path

import jsonschema
import pytest
from mcp import MCPError

from canary.probe import store
from canary.probe.compare import compare, lines_of
from canary.probe.logs import read_page
from canary.probe.replies import ProbeError
from canary.probe.store import Log, Store
from support.common import SHARED, alive, canary, loop_profile, needs_namespaces, needs_shared, pid_in, until
from support.probe import connect


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def probe(folder):
    with connect(folder) as probe:
        probe("probe_server_start")
        yield probe


@pytest.fixture(scope="module")
def schemas(probe):
    return {tool.name: tool.input_schema for tool in probe.portal.call(probe.client.list_tools).tools}


@pytest.fixture
def execution(probe):
    return probe("execution_create")["executionId"]


def can_be_followed(error, schemas):
    assert error["error"]
    assert error["next_actions"]
    for action in error["next_actions"]:
        jsonschema.validate(action["arguments"], schemas[action["tool"]])


@needs_shared
def test_the_tools_have_the_names_of_the_requirements(schemas):
    names = set()
    for row in re.findall(r"^\| (`.+`) \|", (SHARED / "sources" / "log-probe.md").read_text(), re.MULTILINE):
        first, *others = re.findall(r"`(\w+)`", row)
        names |= {first, *(first.rpartition("_")[0] + name if name[0] == "_" else name for name in others)}
    assert (set(schemas), len(schemas)) == (names, 19)


def test_the_guide_is_whole_by_stage_and_in_the_prompt_and_names_real_tools(probe, schemas):
    whole = probe("debug_workflow_guide")
    parts = [probe("debug_workflow_guide", stage=stage)["guide"] for stage in whole["stages"]]
    assert len(set(parts)) == len(parts) > 1
    assert all(part and part in whole["guide"] for part in parts)
    assert {"execution_run"} <= set(re.findall(r"\b[a-z]+_[a-z_]+\b", whole["guide"])) <= set(schemas)
    prompt = probe.portal.call(probe.client.get_prompt, "debug", {"problem": "the cart is wrong"})
    assert prompt.messages[0].content.text == whole["guide"] + "\n\n## The problem\nthe cart is wrong"
    with pytest.raises(MCPError) as error:
        probe.portal.call(probe.client.get_prompt, "other")
    assert error.value.data["next_actions"][0]["tool"] in schemas


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("execution_runn", {}, "Change it to 'execution_run'"),
        ("debug_session_create", {}, "missing required field `title`"),
        ("debug_session_create", {"title": "x" * 100_000}, "length <= 200"),
        ("debug_session_get", {"session_id": "x"}, "Change it to 'sessionId'"),
        ("debug_session_get", {"sessionId": "x' OR 1 --"}, "there is no debug session"),
        ("hypothesis_create", {"sessionId": "x", "statement": "s"}, "there is no debug session"),
        ("hypothesis_update", {"hypothesisId": "x"}, "there is no hypothesis"),
        ("execution_get_logs", {"executionId": "x", "limit": 0}, ">= 1"),
        ("execution_run", {}, "exactly one of"),
        ("execution_run", {"command": "true", "engine": "e"}, "engine does not go with command"),
        ("execution_run", {"command": ["no-such-program"]}, "cannot start no-such-program"),
        ("execution_run", {"command": "true", "cwd": "nowhere"}, "is not a folder"),
        ("execution_run", {"scenario": "quarantine-lives"}, "Change it to 'quarantine-live'"),
        ("execution_run", {"scenario": "all-succeed", "engine": "ralphy"}, "did not start"),
        ("execution_run", {"bundle": "."}, "not a bundle"),
        ("execution_run", {"bundle": ".", "env": {"A": "1"}}, "unless rerun is true"),
        ("execution_run", {"scenario": "all-succeed", "rerun": True}, "rerun does not go with scenario"),
        ("execution_run", {"scenario": "killed-after-debit", "env": {"A": "1"}}, "starts no process"),
        ("execution_compare", {}, "needs both outcomes"),
        ("probe_server_start", {"dataDir": "/"}, "for its lifetime"),
    ],
)
def test_every_error_says_why_and_what_to_call_next(probe, schemas, tool, arguments, said):
    error = probe.error(tool, **arguments)
    assert said in error["error"]
    can_be_followed(error, schemas)


def test_a_verdict_needs_evidence_and_lists_are_paged(probe, schemas):
    session = probe("debug_session_create", title="t")["sessionId"]
    made = [
        probe("hypothesis_create", sessionId=session, statement=f"{n} " + "é" * 3900)["hypothesisId"] for n in range(12)
    ]
    can_be_followed(probe.error("hypothesis_update", hypothesisId=made[0], status="confirmed"), schemas)
    listed, offset = [], 0
    while offset is not None:
        page = probe("hypothesis_list", sessionId=session, offset=offset)
        listed, offset = listed + [one["id"] for one in page["hypotheses"]], page["nextOffset"]
    assert listed == made[::-1]
    assert "hypotheses" in probe("debug_session_get", sessionId=session)["cut"]
    assert "warning" in probe("debug_session_resolve", sessionId=session, rootCause="a guess")
    assert session in [one["id"] for one in probe("debug_session_list", status="resolved")["sessions"]]


def test_a_batch_is_stored_whole_or_not_at_all(probe, execution, schemas):
    event = {"executionId": execution, "message": "m"}
    assert [probe.post(body).json() for body in (event, [event] * 500)] == [{"accepted": 1}, {"accepted": 500}]
    refused = [
        (413, probe.post([event] * 501)),
        (404, probe.post([event, {**event, "executionId": "exec_none"}])),
        (400, probe.post([event, {**event, "level": "loud"}])),
        (400, probe.post([event, {"executionId": execution}])),
        (400, probe.post(b"[" * 100_000)),
        (400, probe.post(b'{"executionId": "%s", "message": "m", "data": "\xff"}' % execution.encode())),
        (413, probe.post({**event, "message": "x" * (4 << 20)})),
        (403, probe.post(event, headers={"origin": "https://site.example"})),
        (403, probe.post(event, headers={"origin": "null"})),
        (403, probe.post(event, headers={"host": "site.example"})),
    ]
    for status, response in refused:
        assert response.status_code == status
        can_be_followed(response.json(), schemas)
    assert probe("execution_get_logs", executionId=execution)["logCount"] == 501
    assert "Host" in probe("probe_server_status")["lastRefusal"]
    assert {link.laddr.ip for link in probe.process.net_connections("tcp") if link.status == "LISTEN"} == {"127.0.0.1"}


def test_logs_are_paged_filtered_and_marked_when_cut(probe, execution):
    deep = json.loads("[" * 200 + "]" * 200)
    events = [{"message": f"m{n}", "level": "WARNING" if n % 3 else "info", "data": {"k": f"{n}%"}} for n in range(30)]
    events += [{"message": "x" * 9000, "data": ["y" * 9000], "source": "a.py:1", "hypothesisId": "h"}] * 20
    probe.post([{"executionId": execution, **event} for event in [*events, {"message": "deep", "data": deep}]])
    seen, cursor, notes = [], 0, set()
    while cursor is not None:
        page = probe("execution_get_logs", executionId=execution, cursor=cursor, limit=20)
        seen, cursor, notes = seen + page["logs"], page["nextCursor"], notes | {page.get("cut")}
    assert [log["message"][:3] for log in seen] == [event["message"][:3] for event in events] + ["dee"]
    assert ("[cut: 5000" in seen[30]["message"], "[cut" in seen[30]["data"], len(notes)) == (True, True, 2)
    assert len(probe.logs(execution, level="warn")) == 20
    assert [log["message"] for log in probe.logs(execution, search='"2%')] == ["m2"]
    assert probe.logs(execution, source="A.PY", hypothesisId="h", newestFirst=True, limit=1) == [seen[-2]]


def test_a_search_that_reaches_its_bound_says_so_and_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr("canary.probe.logs.SCAN_ROWS_MAX", 10)
    data = Store(tmp_path / "p")
    execution = data.create("executions", kind="manual", status="running")["id"]
    data.add_logs([Log(execution, 0, "probe", "info", "needle" if n in (10, 11, 34) else "hay") for n in range(35)])
    for backwards, expected in ((False, [11, 12, 35]), (True, [35, 12, 11])):
        pages = [read_page(data, execution, {}, {"message": "needle"}, None, backwards, 5)]
        while pages[-1]["nextCursor"] is not None:
            pages.append(read_page(data, execution, {}, {"message": "needle"}, pages[-1]["nextCursor"], backwards, 5))
        assert ([log["id"] for page in pages for log in page["logs"]], "cut" in pages[0]) == (expected, True)


@pytest.mark.parametrize(
    ("language", "program", "call"),
    [
        ("python", sys.executable, 'probe("key", {"value": \'a "b" \\\\ é\'}, "h", "x:1"); print("went on")'),
        ("javascript", "node", 'probe("key", {value: \'a "b" \\\\ é\'}, "h", "x:1"); console.log("went on")'),
        ("shell", "sh", "false; probe key 'a \"b\" \\ é' h x:1; [ $? = 1 ] && echo went on"),
    ],
)
def test_each_snippet_delivers_and_is_silent_when_nobody_listens(probe, folder, language, program, call):
    if not shutil.which(needed := "curl" if language == "shell" else program):
        pytest.skip(f"{needed} is not on PATH")
    (folder / language).write_text(probe("instrumentation_get_contract")["snippets"][language] + call, "utf-8")
    run = probe("execution_run", command=[program, language], env={"http_proxy": "http://127.0.0.1:1"})
    (event,) = probe.logs(run["executionId"], origin="probe")
    assert (event["data"], event["hypothesisId"], event["source"]) == ({"value": 'a "b" \\ é'}, "h", "x:1")
    unheard = probe("execution_run", command=["env", "LOG_PROBE_URL=http://127.0.0.1:1", program, language])
    assert (unheard["executions"][0]["status"], unheard["lastLogs"]) == ("passed", ["stdout: went on"])


@pytest.mark.skipif(sys.platform != "linux", reason="needs setsid")
def test_a_command_is_captured_and_leaves_nothing_even_past_its_limit(probe, folder):
    stray = "setsid env -i sh -c 'trap \"\" TERM; echo $$ > NAME; exec sleep 600' & until [ -s NAME ]; do :; done"
    run = probe("execution_run", command=f"{stray.replace('NAME', 'a')}; echo out; printf 'err\\377' >&2; exit 3")
    (ended,) = run["executions"]
    assert (ended["status"], ended["exitCode"], sorted(run["lastLogs"])) == (
        "failed",
        3,
        ["stderr: err\ufffd", "stdout: out"],
    )
    assert ("were ended" in ended["note"], alive(pid_in(folder / "a"))) == (True, False)
    (ended,) = probe("execution_run", command="yes", timeoutSeconds=1.5)["executions"]
    assert (ended["status"], ended["logCount"] <= 100_200) == ("timeout", True)


def test_what_was_acknowledged_survives_sigkill_and_a_running_command_does_not(tmp_path):
    with connect(tmp_path) as probe:
        execution = probe("execution_create")["executionId"]
        call = probe.portal.start_task_soon(
            probe.client.call_tool, "execution_run", {"command": "echo $$ > pid; exec sleep 600"}
        )
        pid, process = pid_in(tmp_path / "pid"), probe.process
        assert probe.post([{"executionId": execution, "message": "m"}] * 500).ok
        (socket_path,) = {one.laddr for one in process.net_connections("unix") if one.laddr.endswith("/ingest")}
        process.send_signal(signal.SIGKILL)
        until(lambda: not alive(pid) and not Path(socket_path).parent.exists())
        call.cancel()
    with connect(tmp_path.parent, LOG_PROBE_DATA_DIR=str(tmp_path)) as probe:
        assert [(one["status"], one["logCount"]) for one in probe("execution_list")["executions"]] == [
            ("lost", 0),
            ("running", 500),
        ]
        assert probe("execution_end", executionId=execution, status="passed")["execution"]["status"] == "passed"


def test_the_argument_beats_the_variable_and_a_look_leaves_nothing(tmp_path):
    for name in ("cwd", "variable", "argument"):
        (tmp_path / name).mkdir()
    with connect(tmp_path / "cwd", LOG_PROBE_DATA_DIR=str(tmp_path / "variable")) as probe:
        assert probe("debug_session_list")["sessions"] == []
        assert probe("probe_server_status")["dataDir"] == str(tmp_path / "variable" / ".log-probe")
        probe("probe_server_start", dataDir=str(tmp_path / "argument"))
        assert [probe("probe_server_stop")["wasRunning"] for _ in range(2)] == [True, False]
    assert [path.parent.name for path in tmp_path.glob("*/.log-probe")] == ["argument"]


def test_a_later_migration_keeps_the_data_and_a_newer_file_is_left_alone(tmp_path, monkeypatch):
    session = Store(tmp_path / "p").create("sessions", title="t", status="open")
    with monkeypatch.context() as later:
        later.setattr(store, "MIGRATIONS", [*store.MIGRATIONS, "ALTER TABLE sessions ADD COLUMN extra TEXT"])
        assert Store(tmp_path / "p").get("sessions", session["id"]) == {**session, "extra": None}
    with pytest.raises(ProbeError, match="upgrade harness-canary"):
        Store(tmp_path / "p")
    assert sqlite3.connect(tmp_path / "p" / store.FILE_NAME).execute("PRAGMA user_version").fetchone() == (
        len(store.MIGRATIONS) + 1,
    )


def test_a_seed_and_a_bundle_become_logs_and_compare_finds_the_second_debit(probe, folder):
    seeds = [
        probe("execution_run", seed=43, engine=harness)["executions"][0]
        for harness in ("reference", "rung-without-key")
    ]
    assert [one["status"] for one in seeds] == ["passed", "failed"]
    assert {log["origin"] for log in probe.logs(seeds[1]["id"], level="info", limit=30)} >= {
        "stub",
        "screen",
        "journal",
    }
    canary("run", "killed-after-debit", "--engine", "debit-before-record", "--out", "kept", cwd=folder)
    red = probe("execution_run", bundle=str(next((folder / "kept").iterdir())))["executionId"]
    green = probe("execution_run", scenario="killed-after-debit")["executionId"]
    first = probe("execution_compare", executionIds=[red, green])["firstDifference"]
    assert (first["origin"], first["failing"]["data"]["kind"]) == ("journal", "spend.debited")


def test_a_bundle_runs_again_and_its_harness_gets_the_environment(probe, folder):
    script = 'echo go | claude -p; echo "mode is $MODE"; [ "$MODE" != broken ]'
    (folder / "moody.toml").write_text("version = 1\n" + loop_profile(script))
    (folder / "one.toml").write_text('version = 1\nsentinel = false\n[[task]]\nid = "a"\n')
    (red,) = probe("execution_run", scenario="one.toml", engine="moody.toml", env={"MODE": "broken"})["executions"]
    (bundle,) = (folder / ".log-probe" / "bundles" / red["id"]).iterdir()
    (same,) = probe("execution_run", bundle=str(bundle), rerun=True)["executions"]
    (mended,) = probe("execution_run", bundle=str(bundle), rerun=True, env={"MODE": '{{ é "x" }}'})["executions"]
    assert [one["status"] for one in (red, same, mended)] == ["failed", "failed", "passed"]
    assert probe.logs(mended["id"], origin="screen", search='mode is {{ é "x" }}')


@needs_namespaces
def test_a_harness_posts_from_inside_its_isolation_and_reaches_nothing_else(probe, folder):
    with socket.create_server(("127.0.0.1", 0)) as other:
        snippet = probe("instrumentation_get_contract")["snippets"]["python"]
        tail = f"import socket\nprobe('other port', socket.socket().connect_ex({other.getsockname()}) != 0)\n"
        (folder / "engine.py").write_text(snippet + "os.system('echo go | claude -p')\n" + tail)
        profile = (
            'version = 1\nname = "e"\nwork = "iterations"\ncommand = ["{{ python }}", "{{ profile_dir }}/engine.py"]\n'
        )
        (folder / "engine.toml").write_text(profile)
        run = probe("execution_run", scenario="all-succeed", engine="engine.toml")
    assert [log["data"] for log in probe.logs(run["executionId"], origin="probe")] == [True]


def side(*runs):
    def log(number, entry):
        message, data = entry if isinstance(entry, tuple) else (entry, None)
        fields = {"id": number, "execution": "e", "origin": "probe", "source": None, "hypothesisId": None}
        return {**fields, "message": message, "data": data and json.dumps(data)}

    return [lines_of([log(*pair) for pair in enumerate(run)], []) for run in runs]


def test_times_ids_and_chance_are_no_difference_but_a_number_and_an_order_are():
    early = ["at 2027-01-01T10:00:00.1Z pid 4 took 12 ms in /tmp/canary-abcdefgh as 3fa2c1d", ("r", {"durationMs": 1})]
    late = ["at 2027-01-02T11:30:07.9Z pid 77 took 3 ms in /tmp/canary-zyxwvuts as 99be001", ("r", {"durationMs": 9})]
    assert compare(side(early, [*early, "noise"]), side([*late, "noise"], late))["firstDifference"] is None
    first = compare(side([*early, "retries 2"]), side([*late, "retries 3", "gave up"]))["firstDifference"]
    assert (first["kind"], first["passing"]["message"], first["failing"]["message"]) == (
        "differs",
        "retries 2",
        "retries 3",
    )
    first = compare(side(["lock", "write"], ["lock", "write"]), side(["write", "lock"]))["firstDifference"]
    assert (first["kind"], first["failing"]["message"]) == ("order", "write")
    assert compare(side(["lock", "write"], ["write", "lock"]), side(["write", "lock"]))["firstDifference"] is None
    assert compare(side([]), side([]))["firstDifference"] is None


def test_a_limit_is_a_real_difference_and_so_is_a_time_that_is_missing():
    for good, bad in (({"timeoutMs": 5000}, {"timeoutMs": 0}), ({"endedAt": 17}, {"endedAt": None})):
        assert compare(side([("r", good)]), side([("r", bad)]))["firstDifference"]["failing"]["data"] == bad


def test_the_python_snippet_loses_no_odd_event_and_env_is_the_commands_alone(probe, folder):
    calls = (
        "probe(7, float('nan')); probe('k', {(1, 2): '\\udcff'}); os.fork() or (probe('fork'), os._exit(0)); os.wait()"
    )
    (folder / "odd.py").write_text(probe("instrumentation_get_contract")["snippets"]["python"] + calls)
    run = probe("execution_run", command=[sys.executable, "odd.py"])
    assert sorted(log["message"] for log in probe.logs(run["executionId"], origin="probe")) == ["7", "fork", "k"]
    assert probe("execution_run", command="echo $PYTHONHOME", env={"PYTHONHOME": "/none"})["lastLogs"] == [
        "stdout: /none"
    ]
