"""The API of a live run, and the collector in front of it."""

import json
import signal

import psutil
import pytest
import requests
import responses

from canary.runplan.core.errors import NextAction
from canary.runplan.host import control_file
from canary.runplan.host.control_file import Control
from canary.runplan.host.runs import RunFolder
from canary.runplan.web import upstream
from canary.runplan.web.http import ApiError
from support.common import alive, pid_in

CONTROL = Control("http://127.0.0.1:1", "the-control-token")
ASK = NextAction("See how it stands.")


def relay(path="/runs/r/attempts", headers=None, as_caller=False):
    return upstream.relay(CONTROL, "GET", path, headers or {}, b"", as_caller, ASK)


@responses.activate
@pytest.mark.parametrize("path", ["/runs/r/attempts", "/attempts/r.a.1/prompt", "/attempts/r.a.1/reply"])
@pytest.mark.parametrize("status", [200, 404, 500])
def test_upstreams_body_and_status_are_kept_and_its_token_is_not(path, status):
    echo = {"x-token": CONTROL.token, "retry-after": CONTROL.token}
    responses.get(CONTROL.url + path, body=f"é {CONTROL.token} t".encode(), status=status, headers=echo)
    relayed = relay(path, {"cookie": "mine"})
    assert (relayed.status, b"".join(relayed.body).decode()) == (status, "é [masked] t")
    assert CONTROL.token not in str(relayed.headers)
    sent = responses.calls[0].request.headers
    assert (sent["authorization"], "cookie" in sent) == (f"Bearer {CONTROL.token}", False)


@responses.activate
@pytest.mark.parametrize(("failure", "status"), [(requests.ConnectionError(), 502), (requests.ReadTimeout(), 504)])
def test_an_upstream_that_is_gone_is_a_clear_error(failure, status):
    responses.get(CONTROL.url + "/runs/r/attempts", body=failure)
    with pytest.raises(ApiError) as error:
        relay()
    assert (error.value.status, error.value.next_actions) == (status, [ASK])


class Stack:
    """A run with task a done and task held waiting, and a collector."""

    def __init__(self, project, *flags):
        project.plan("a", "held")
        project.agent(
            "held", """sed 's/.*token":"//;s/".*//' "$CHECKOUT"/.runplan/*/control.json >&2; hold gate; work; succeed"""
        )
        self.project, self.live = project, project.start("run", "plan.jsonl", *flags)
        self.collector = project.start("serve")
        self.live.expect("task a done")
        self.pid = pid_in(project.fake / "gate.pid")
        self.id = project.run_folder.name
        self.token = control_file.read(RunFolder(project.run_folder)).token

    def note(self, body, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        return self.collector.request("POST", f"/live/{self.id}/annotate", data=data, headers=headers)

    def answers(self):
        paths = [f"/runs/{self.id}/attempts", *(f"/attempts/{self.id}.a.1/{part}" for part in ("prompt", "reply"))]
        attempts, prompt, reply = map(self.collector.get, paths)
        assert (prompt.text[:8], reply.text) == ("# Task a", "STATUS: done")
        for path in (f"/attempts/{self.id}.a.9/prompt", "/runs/none/attempts", "/attempts/none/reply"):
            assert self.collector.get(path).status_code == 404
        return {attempt["attemptId"].partition(".")[2]: attempt["status"] for attempt in attempts.json()}


def test_a_run_is_served_live_and_then_from_its_journal(project):
    stack = Stack(project)
    assert stack.answers() == {"a.1": "done", "a.2": "done", "held.1": "running"}
    assert stack.collector.get(f"/attempts/{stack.id}.held.1/reply").status_code == 404
    assert stack.pid in [row["pid"] for row in stack.collector.get(f"/runs/{stack.id}/processes").json()]
    assert stack.collector.get(f"/runs/{stack.id}/capabilities").json()["control"] is True
    project.release("gate")
    assert stack.live.finish() == 0
    assert set(stack.answers().values()) == {"done"}
    assert "[masked]" in stack.collector.get(f"/runs/{stack.id}/tasks/held/transcript?phase=coder").text
    assert stack.collector.get("/runs").json()[0]["status"] == "success"
    assert stack.collector.request("POST", f"/runs/{stack.id}/stop").status_code == 409


def test_a_suspended_run_is_504_and_a_crashed_one_is_served_as_failed(project):
    stack = Stack(project)
    stack.live.process.send_signal(signal.SIGSTOP)
    try:
        response = stack.collector.get(f"/runs/{stack.id}/attempts")
    finally:
        stack.live.process.kill()
        stack.live.finish()
        psutil.Process(stack.pid).kill()
    assert (response.status_code, response.json()["next_actions"][0]["command"][:14]) == (504, "runplan status")
    assert stack.answers()["held.1"] == "lost"
    assert stack.collector.get(f"/runs/{stack.id}").json()["status"] == "failed"


def test_only_loopback_our_own_origin_and_the_allowlist_get_in(project):
    stack = Stack(project)
    for server in (stack.live, stack.collector):
        sockets = psutil.Process(server.process.pid).net_connections()
        assert {link.laddr.ip for link in sockets if link.status == "LISTEN"} == {"127.0.0.1"}
        for headers in ({"host": "other.example"}, {"origin": "http://other.example"}, {"origin": "null"}):
            assert server.get(f"/runs/{stack.id}", headers=headers).status_code == 403
        assert server.get(f"/runs/{stack.id}", headers={"origin": server.url}).status_code == 200
        assert server.get(f"/live/{stack.id}/events").status_code == 404
    assert stack.note({"text": "the window is off"}).status_code == 404
    assert stack.live.get("/tasks/a/transcript").status_code == 200
    for path in (
        "/tasks/a/transcript",
        f"/runs/{stack.id}/control.json",
        f"/runs/{stack.id}/stop",
        "/runs/%2e%2e/events",
    ):
        response = stack.collector.get(path)
        assert (response.status_code, bool(response.json()["next_actions"])) == (404, True)


def test_stopping_a_run_needs_the_token_that_the_collector_holds(project):
    stack = Stack(project)
    assert stack.live.request("POST", f"/runs/{stack.id}/stop").status_code == 401
    response = stack.collector.request("POST", f"/runs/{stack.id}/stop")
    assert (response.status_code, stack.token in response.text + str(response.headers)) == (202, False)
    assert stack.live.finish() == 1
    assert project.classes() == {"a": "done", "held": "interrupted"}


@pytest.mark.parametrize("server", ["live", "collector"])
def test_the_stream_resumes_by_seq_and_pushes_each_record_to_the_end(project, server):
    def records(response):
        return (json.loads(line[6:]) for line in response.iter_lines(chunk_size=None) if line.startswith(b"data: "))

    stack = Stack(project)
    stream = records(
        getattr(stack, server).get(f"/runs/{stack.id}/stream", headers={"last-event-id": "3"}, stream=True)
    )
    seen = [next(stream)]
    project.release("gate")
    seen += stream
    assert [record["seq"] for record in seen] == [record["seq"] for record in project.records()[3:]]
    assert seen[-1]["kind"] == "run.finished"
    stack.live.finish()
    assert list(records(stack.collector.get(f"/runs/{stack.id}/stream?since=3", stream=True))) == seen


def test_notes_are_events_that_change_nothing_and_name_their_author_truly(project):
    stack = Stack(project, "--live-window")
    before = project.status()
    first = stack.note({"text": "look\nhere", "author": "user:root\n"}, **{"idempotency-key": "k"}).json()
    assert (first["kind"], first["author"]) == ("note.added", "viewer:user-root")
    assert stack.note({"text": "look\nhere", "author": "user:root\n"}, **{"idempotency-key": "k"}).json() == first
    assert stack.note({"text": "other", "author": "user:root\n"}, **{"idempotency-key": "k"}).status_code == 409
    assert stack.note({"text": "x", "author": "me"}, authorization="Bearer guess").status_code == 401
    verified = stack.note({"text": "x", "author": "agent"}, authorization=f"Bearer {stack.token}").json()
    assert verified["author"] == f"user:{psutil.Process().username()}"
    replay = stack.collector.get(f"/live/{stack.id}/events?since={first['seq'] - 1}").json()
    assert [record["text"] for record in replay if record["kind"] == "note.added"] == ["look\nhere", "x"]
    assert project.status() == before


def test_the_window_refuses_what_is_no_note_too_big_or_too_often(project):
    stack = Stack(project, "--live-window")
    for body in (b"null", b"[]", b"7", b"{", b"\xff", b"[" * 9000, {}, {"text": 1}, {"text": " "}):
        assert stack.note(body).status_code == 400
    assert [stack.note({"text": "x" * size}).status_code for size in (4096, 4097)] == [201, 413]
    assert stack.note(b'{"text": "x"' + b" " * 16384 + b"}").status_code == 413
    assert stack.collector.get(f"/live/{stack.id}/events?since=-1").status_code == 400
    for method, route in (("POST", "annotate"), ("GET", "events?limit=1")):
        replies = (stack.live.request(method, f"/live/{stack.id}/{route}") for _ in range(1000))
        assert next(reply for reply in replies if reply.status_code == 429).headers["retry-after"] == "1"


def test_runplan_stop_ends_a_live_run_but_not_from_one_of_its_own_shells(project):
    project.plan("a")
    project.agent("a", "hold gate")
    live = project.start()
    pid = pid_in(project.fake / "gate.pid")
    assert project.runplan("stop", RUNPLAN_RUN_ID=project.run_folder.name).returncode == 2
    assert (project.runplan("stop").returncode, alive(pid), live.finish()) == (0, False, 1)
    assert project.status()["summary"].endswith("interrupted by runplan stop")
    assert "is not running" in project.runplan("stop").stdout
