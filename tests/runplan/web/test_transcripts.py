"""`/tasks/:id/transcript`, on a live run."""

import http.client

import pytest

from canary.runplan.core.records import phases
from canary.runplan.web.transcripts import find_log
from support.common import pid_in, until


@pytest.fixture
def live(project):
    project.plan("a", "held")
    project.agent("a", "say 'the review of a'; succeed", seat="review")
    project.agent("held", "say 'so far'; printf 'Proceed? '; hold gate; work; echo; succeed")
    live = project.start()
    live.expect("task a done")
    pid_in(project.fake / "gate.pid")
    return live


def test_a_running_agents_transcript_is_served_with_its_unfinished_line(live):
    until(lambda: live.get("/tasks/held/transcript").text == "so far\nProceed? ")
    assert live.get("/tasks/held/transcript").headers["content-type"] == "text/plain; charset=utf-8"


def test_phase_selects_a_log_and_the_default_is_the_latest(live):
    assert live.get("/tasks/a/transcript?phase=coder").text == "working on a\nSTATUS: done\n"
    assert live.get("/tasks/a/transcript?phase=verify").text == "$ test -s a.txt\n"
    assert live.get("/tasks/a/transcript?phase=review").text == "the review of a\nSTATUS: done\n"
    assert live.get("/tasks/a/transcript").text == "the review of a\nSTATUS: done\n"


def test_what_is_not_there_is_404_and_never_another_log(live):
    for path in ("a/transcript?phase=bogus", "a/transcript?phase=", "held/transcript?phase=review", "b/transcript"):
        response = live.get(f"/tasks/{path}")
        assert response.status_code == 404
        assert response.json()["phases"] == list(phases.LOG_PHASES)


def test_traversal_is_rejected(live):
    for path in ("../transcript", "..%2F..%2Flogs%2Fa/transcript", "%2e%2e/transcript", "a/transcript?phase=../../x"):
        connection = http.client.HTTPConnection(live.url.removeprefix("http://"))  # requests would tidy the path.
        connection.request("GET", f"/tasks/{path}")
        assert connection.getresponse().status == 400
        connection.close()


def test_a_new_phase_needs_only_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(phases, "LOG_PHASES", (*phases.LOG_PHASES, "deploy"))
    path = tmp_path / phases.log_name("a", 1000, "deploy")
    path.parent.mkdir(parents=True)
    path.touch()
    (tmp_path / phases.log_name("a", 999, "coder")).touch()
    assert find_log(tmp_path, "a", "deploy") == find_log(tmp_path, "a", None) == path
