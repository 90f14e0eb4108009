"""What the runner does where Linux's own mechanisms are missing, as on macOS."""

import json
import os
import resource
import subprocess
import sys

import psutil
import pytest

from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.project_copies import as_on_disk
from canary.findings.result import Verdict
from canary.spec.profile_loader import load_profile
from support import common, without_linux
from support.common import BIN, DEADLINE_S, ROOT, alive, canary, findings, only_linux, pid_in, red, until
from support.probe import connect
from support.without_linux import SETSID, needs_plain_orphans

pytestmark = needs_plain_orphans

ASK = "claude -p go </dev/null"
ONE_TASK = 'sentinel = false\n[[task]]\nid = "a"\n'
FAST = "grace_s = 1\nmax_gap_s = 3\nagent.min_seconds = 0\n"
# How an orphan starts, what it does first, and so which sign is left to know it by.
BY_SESSION = ("", "cd /")
BY_FOLDER = (SETSID, ":")
BY_NOTHING = (SETSID, "cd /")


@pytest.fixture(autouse=True)
def like_macos(tmp_path, monkeypatch):
    variables = without_linux.variables(tmp_path, os.environ["PATH"])
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


@pytest.fixture
def suite(tmp_path, like_macos):
    """A helper process of this test's own, since it takes the environment with it."""
    with CaseRunner(tmp_path / "bundles") as suite:
        yield suite


@pytest.fixture
def pids(tmp_path):
    """A file of pids, one a line. Whichever of them is left after the test is ended."""
    (file := tmp_path / "pids").touch()
    yield file
    for pid in filter(alive, listed(file)):
        psutil.Process(pid).kill()


def loop_profile(script, extra=""):
    """These harnesses tell the test of their processes through its own files."""
    return common.loop_profile(script, f"sandbox = false\n{extra}")


def listed(file):
    return [int(word) for word in file.read_text().split()]


def leaves(orphan, pids, program="sleep 600"):
    """A line of shell that returns once its orphan is in place."""
    start, first = orphan
    body = f"{first}; echo $$ >> {pids}; exec {program}"
    count = f"$(wc -l < {pids})"
    return f"m={count}; ({start} sh -c '{body}' >/dev/null 2>&1 &); until [ {count} -gt $m ]; do sleep 0.01; done"


def asks_for_a_process(gate, pids):
    """A harness that tells the test's own shell where it works, and waits until that has started one more process."""
    count = f"$(wc -l < {pids})"
    return f"n={count}; pwd > {gate}; until [ {count} -gt $n ]; do sleep 0.01; done; {ASK}"


def screen(outcome):
    return [line.text for line in outcome.history.seen.last_snapshot.lines]


@pytest.mark.parametrize("io", ["pty", "pipe"])
@pytest.mark.parametrize("scenario", ["quarantine-live", "stubborn-agent-ctrl-c"])
def test_a_sound_harness_passes_with_no_box(run_scenario, like_macos, scenario, io):
    env = load_profile("reference").file.env | {"PYTHONPATH": like_macos.get("PYTHONPATH", "")}
    outcome = run_scenario(scenario, io=io, env=env)
    assert (red(outcome), outcome.result.isolated) == ({}, False)


def test_a_child_that_an_agent_left_is_still_a_finding(run_scenario):
    outcome = run_scenario("quiet-child-left", loop_profile(f"for n in $(seq {{{{ calls }}}}); do {ASK}; done", FAST))
    assert findings(outcome)["no-orphans"].codes == ["idle-child-left"]


@pytest.mark.parametrize("orphan", [BY_SESSION, BY_FOLDER], ids=["session", "folder"])
def test_an_orphan_whose_environment_is_hidden_ends_with_its_case(run_scenario, pids, orphan):
    run_scenario(ONE_TASK, loop_profile(f"{leaves(orphan, pids)}; {ASK}", FAST))
    assert {alive(pid) for pid in listed(pids)} == {False}


def test_an_orphan_that_shows_only_its_mark_ends_with_its_case(run_scenario, pids):
    python = f'{sys.executable} -c "import signal; signal.pause()"'
    run_scenario(ONE_TASK, loop_profile(f"{leaves(BY_NOTHING, pids, python)}; {ASK}", FAST))
    assert {alive(pid) for pid in listed(pids)} == {False}


def test_a_process_that_was_seen_before_it_became_an_orphan_ends_with_its_case(run_scenario, pids):
    script = f"{SETSID} sh -c 'cd /; exec sleep 600' >/dev/null 2>&1 & echo $! >> {pids}; {ASK}"
    run_scenario(ONE_TASK, loop_profile(script, "grace_s = 1\nagent.min_seconds = 1"))
    assert {alive(pid) for pid in listed(pids)} == {False}


def test_a_marked_process_ends_with_its_case_though_its_parent_cannot_be_traced(run_scenario, pids):
    python = f'{sys.executable} -c "import signal; signal.pause()"'
    orphan = f"(cd /; {SETSID} sh -c '{python} & echo $! >> {pids}; wait' >/dev/null 2>&1 &)"
    count = f"$(wc -l < {pids})"
    script = f"m={count}; {orphan}; until [ {count} -gt $m ]; do sleep 0.01; done; {ASK}"
    run_scenario(ONE_TASK, loop_profile(script, FAST))
    assert {alive(pid) for pid in listed(pids)} == {False}


@pytest.mark.parametrize("start", ["", SETSID, f"cd /; {SETSID}"], ids=["session", "folder", "nothing"])
def test_a_detached_shell_is_followed_to_its_calls(run_scenario, start):
    script = f'work=$PWD; {start} sh -c \'sleep 0.5; cd "$0"; {ASK}; :\' "$work" &'
    outcome = run_scenario(ONE_TASK, loop_profile(script, FAST))
    assert (outcome.history.seen.detached, len(outcome.history.task_calls)) == (True, 1)


def test_no_orphans_does_not_pass_beside_an_orphan_that_nobody_can_trace(run_scenario, pids, tmp_path):
    """The test starts it, so that the runner cannot chance to see it under the harness."""
    os.mkfifo(gate := tmp_path / "gate")
    script = f"while :; do read -r _ < {gate} || continue; {leaves(BY_NOTHING, pids)}; done"
    with subprocess.Popen(["sh", "-c", script], start_new_session=True) as stranger:
        try:
            harness = asks_for_a_process(gate, pids)
            found = findings(run_scenario(ONE_TASK, loop_profile(harness, FAST)))["no-orphans"]
        finally:
            stranger.kill()
    assert (found.verdict, f"sleep (pid {listed(pids)[-1]})" in found.message) == (Verdict.SKIP, True)
    assert all(map(alive, listed(pids)))  # They may be anybody's, so they are left alone.


@only_linux("elsewhere a stranger's process may start at any time")
def test_no_orphans_passes_where_nothing_is_left(run_scenario):
    assert findings(run_scenario(ONE_TASK, loop_profile(ASK, FAST)))["no-orphans"].verdict is Verdict.PASS


def test_a_shell_that_only_looks_into_a_cases_folder_is_left_alone(run_scenario, pids, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    looks = f"""(cd "$folder"; exec sh -c 'echo $$ >> {pids}; exec sleep 600')"""
    script = f"while :; do read -r folder < {gate} || continue; {looks} & done"
    with subprocess.Popen(["sh", "-c", script], start_new_session=True) as person:
        try:
            harness = asks_for_a_process(gate, pids)
            run_scenario(ONE_TASK, loop_profile(harness, FAST))
            assert {alive(pid) for pid in listed(pids)} == {True}
        finally:
            person.kill()


def test_a_harness_that_is_stopped_for_a_real_agent_is_gone(run_scenario, pids, tmp_path):
    cli = tmp_path / "claude_agent_sdk/_bundled/claude"
    cli.parent.mkdir(parents=True)
    cli.write_text(f"echo $$ >> {pids}; sleep 600; :")
    outcome = run_scenario(ONE_TASK, loop_profile(f"cd /; echo $$ >> {pids}; sh {cli}; :"))
    assert f"The harness prefers {cli} to the stub" in outcome.unjudged.message
    assert {alive(pid) for pid in listed(pids)} == {False}


def test_nothing_is_left_when_the_canary_is_killed(tmp_path, pids):
    (tmp_path / "p.toml").write_text("version = 1\n" + loop_profile(f"{leaves(BY_SESSION, pids)}; sleep 600"))
    command = [BIN / "canary", "run", "all-succeed", "--engine", "p.toml", "--io", "pipe"]  # One harness, so one pid.
    with subprocess.Popen(command, cwd=tmp_path) as process:
        pid_in(pids)
        process.kill()
    assert until(lambda: not any(map(alive, listed(pids))))


def test_exec_serves_a_detached_shell(tmp_path):
    line = f"(sleep 0.3; {ASK} --output-format json > said; :) &"
    assert canary("exec", "all-succeed", "--", "sh", "-c", line, cwd=tmp_path).returncode == 0
    assert "success" in (tmp_path / "said").read_text()


def test_the_probe_ends_what_a_command_left(tmp_path, pids, like_macos):
    with connect(tmp_path, **like_macos) as probe:
        (ended,) = probe("execution_run", command=leaves(BY_SESSION, pids))["executions"]
    assert ("were ended" in ended["note"], alive(pid_in(pids))) == (True, False)


def test_the_probe_names_what_it_cannot_trace(tmp_path, pids, like_macos):
    with connect(tmp_path, **like_macos) as probe:
        (ended,) = probe("execution_run", command=leaves(BY_NOTHING, pids))["executions"]
    assert "does not show whether it left these running" in ended["note"]
    assert f"(pid {pid_in(pids)})" in ended["note"]


def test_the_terminal_stays_open_until_the_harness_exits(run_scenario):
    """At its last close, macOS would drop what is unread."""
    script = f"exec </dev/null >/dev/null 2>&1; {ASK}; echo last words > /dev/tty"
    assert screen(run_scenario(ONE_TASK, loop_profile(script, FAST), io="pty")) == ["last words"]


def run_python(code, cwd):
    subprocess.run([sys.executable, "-c", code], cwd=cwd, check=True, timeout=DEADLINE_S)


def test_ctrl_c_to_a_group_of_zombies_is_no_error(tmp_path):
    code = """import os, pathlib, psutil, signal
from canary.runner.terminal.harness_process import HarnessProcess
os.mkfifo("gate")
harness = HarnessProcess(["/bin/sh", "-c", "read -r _ < gate"], pathlib.Path(), {}, "pipe")
job = psutil.Process(harness.process.pid)
leader = job.parent()
leader.suspend()  # So it cannot reap the job.
try:
    while leader.status() != psutil.STATUS_STOPPED: pass
    pathlib.Path("gate").write_text("go\\n")
    while job.status() != psutil.STATUS_ZOMBIE: pass
    harness.interrupt("ctrl-c")
finally:
    leader.resume()
while harness.process.poll() is None: pass
assert harness.process.returncode == 0
"""
    run_python(code, tmp_path)


def test_an_order_does_not_wait_for_a_stub_that_is_itself_sending(tmp_path):
    code = """import pathlib, selectors, socket, types
from canary.agents import ops
from canary.runner.stubs.server import StubServer
selector = selectors.DefaultSelector()
server = StubServer(pathlib.Path("sock"), types.SimpleNamespace(scenario_env=[]), None, selector)
stub = socket.socket(socket.AF_UNIX)
stub.connect("sock")
selector.select()[0][0].data()
server.connections[0].link.order(ops.Send(ops.STDOUT, "x" * 100_000))
"""
    run_python(code, tmp_path)


def test_a_low_limit_on_open_files_is_raised(tmp_path):
    def limit_as_on_macos():
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    (tmp_path / "s.toml").write_text(f"version = 1\n{ONE_TASK}")
    (tmp_path / "p.toml").write_text("version = 1\n" + loop_profile(f"ulimit -n > {tmp_path}/limit; {ASK}", FAST))
    argv = [BIN / "canary", "run", "s.toml", "--engine", "p.toml", "--io", "pipe"]
    subprocess.run(argv, cwd=tmp_path, preexec_fn=limit_as_on_macos, check=True)
    assert (tmp_path / "limit").read_text() == "1024\n"


def test_a_temporary_folder_behind_a_link_and_too_long_for_a_socket_works(run_scenario, tmp_path, monkeypatch):
    (tmp_path / ("long" * 25)).mkdir()
    (tmp_path / "tmp").symlink_to("long" * 25)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    outcome = run_scenario(ONE_TASK, loop_profile(f'[ "$PWD" = "$(pwd -P)" ] && echo same; {ASK}', FAST))
    assert (screen(outcome)[0], red(outcome)) == ("same", {})


def test_a_path_is_spelled_as_on_disk(tmp_path):
    (folder := tmp_path / "My Caf\u00e9").mkdir()
    assert as_on_disk(tmp_path / "my cafe\u0301") == as_on_disk(folder) == folder


@only_linux("it needs two names that differ only in case")
def test_a_name_that_exists_keeps_its_spelling(tmp_path):
    for name in ("app", "App"):
        (tmp_path / name).mkdir()
    assert [as_on_disk(tmp_path / name).name for name in ("app", "App")] == ["app", "App"]


def test_a_stub_sees_unread_bytes_by_a_pipes_size(tmp_path):
    """On Linux the size is always 0, so here the two answers change places."""
    code = f"""import fcntl, os, posix, runpy, sys, types
has_unread_bytes = runpy.run_path({json.dumps(str(ROOT / "stubs" / "agent.py"))})["has_unread_bytes"]
if sys.platform == "linux":
    ioctl, fstat = fcntl.ioctl, posix.fstat
    size = lambda fd: int.from_bytes(ioctl(fd, __import__("termios").FIONREAD, bytes(4)), sys.byteorder)
    posix.fstat = lambda fd: types.SimpleNamespace(st_mode=fstat(fd).st_mode, st_size=size(fd))
    fcntl.ioctl = lambda *_: bytes(4)
reader, writer = os.pipe()
os.write(writer, b"half")
assert has_unread_bytes(writer)
os.read(reader, 4)
assert not has_unread_bytes(writer)
"""
    run_python(code, tmp_path)
