"""Past a stated limit comes a clear refusal, under a cap on memory and on CPU time that the whole input would break."""

import contextlib
import http.client
import json
import resource
import subprocess
import sys

import pytest

from support.common import BIN, DEADLINE_S
from support.probe import connect

TASKS = "".join(f'[[task]]\nid = "t{number}"\n' for number in range(1001))
PLAN = "".join(json.dumps({"type": "task", "id": f"t{number}", "desc": "x"}) + "\n" for number in range(10_001))
FRAME = '{"type":"system","subtype":"status"}\n'
HUGE = None  # A sparse file of 8 GiB.
STEP = 'version = 1\n[[task]]\nid = "a"\nsteps = [{{ {} }}]\n'

CASES = {
    "scenario size": ("canary run f.toml", HUGE, "over the limit of 4 MiB"),
    "profile size": ("canary run --engine f.toml", HUGE, "over the limit of 4 MiB"),
    "baseline size": ("canary run all-succeed --baseline f.json", HUGE, "over the limit of 4 MiB"),
    "transcript size": ("canary record f.jsonl", HUGE, "over the limit of 256 MiB"),
    "recorded size": ("canary record f.jsonl", FRAME * 100_000, "would be over the limit of 4 MiB"),
    "plan size": ("runplan run f.jsonl", HUGE, "over the limit of 16 MiB"),
    "bundle size": ("canary repro case.json", HUGE, "over the limit of 1 GiB"),
    "journal line": ("runplan status --dir . r/journal.jsonl", HUGE, "a line is over 16 MiB"),
    "scenario tasks": ("canary run f.toml", "version = 1\n" + TASKS, "1001 tasks"),
    "plan tasks": ("runplan run f.jsonl", PLAN, "more than 10000 tasks"),
    "step size": ("canary run f.toml", STEP.format('say = "' + "x" * 4000 + '", times = 4000000'), "over 8 MiB"),
    "step time": ("canary run f.toml", STEP.format("sleep = 1e9"), "<= 72000"),
    "scenario nesting": ("canary run f.toml", "version = 1\ntags = " + "[" * 1_000_000, "nested too deeply"),
    "scenario dotted keys": ("canary run f.toml", "version = 1\n" + "a." * 500_000 + "a = 1", "nested too deeply"),
    "settings dotted keys": ("runplan run plan runplan.toml", "a." * 500_000 + "a = 1", "nested too deeply"),
    "plan nesting": ("runplan run f.jsonl", "[" * 1_000_000, "nested too deeply"),
    "baseline nesting": (
        "canary run all-succeed --baseline f.json",
        '{"findings": ' + "[" * 1_000_000,
        "not a baseline",
    ),
}


def capped():
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused_quickly(project, name):
    line, text, said = CASES[name]
    program, *words = line.split()
    (path := project.root / words[-1]).parent.mkdir(exist_ok=True)
    (project.root / "plan").write_text(PLAN.partition("\n")[0])
    with path.open("w") as file:
        file.truncate(8 << 30) if text is HUGE else file.write(text)
    words = words[:-1] if path.name in ("journal.jsonl", "runplan.toml") else words  # These are found, not named.
    options = {"cwd": project.root, "env": project.env, "timeout": DEADLINE_S, "preexec_fn": capped}
    done = subprocess.run([BIN / program, *words], capture_output=True, text=True, **options)
    path.unlink()
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr[-500:]


def cap_server(pid):
    """Its threads reserve more address space than a command does."""
    resource.prlimit(pid, resource.RLIMIT_CPU, (15, 15))
    resource.prlimit(pid, resource.RLIMIT_AS, (2 << 30, 2 << 30))


def status_for_8_gib(url, path, sent_bytes):
    """The answer must come while nearly all of the body is still owed."""
    link = http.client.HTTPConnection(url.removeprefix("http://"), timeout=DEADLINE_S)
    with contextlib.closing(link):
        link.request("POST", path, b"x" * sent_bytes, {"content-length": str(8 << 30)})
        return link.getresponse().status


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_note_that_is_too_long_or_too_soon_is_refused_quickly(project):
    project.plan("a")
    project.agent("a", "hold first; work; succeed")
    live = project.start("run", "plan.jsonl", "--live-window")
    cap_server(live.process.pid)
    assert status_for_8_gib(live.url, "/live/current/annotate", 16_385) == 413
    replies = (live.request("POST", "/live/current/annotate", json={"text": "x"}) for _ in range(1000))
    refusal = next(reply for reply in replies if reply.status_code != 201)
    assert (refusal.status_code, refusal.json()["error"]) == (429, "too many requests")
    project.release("first")
    assert live.finish() == 0


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_body_that_is_too_long_to_ingest_is_refused_quickly(tmp_path):
    with connect(tmp_path) as probe:
        url = probe("probe_server_start")["url"]
        cap_server(probe.process.pid)
        assert status_for_8_gib(url, "/ingest", (4 << 20) + 1) == 413
        assert probe("probe_server_status")["lastRefusal"] == "the body is over 4 MiB"
