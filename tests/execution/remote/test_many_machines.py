"""Remote xdist workers, here on loopback and with nothing of the controller's but the package; and shards."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import canary as package
from canary.bundled import bundled
from support.common import BIN, DEADLINE_S, canary


@pytest.fixture
def start_worker(tmp_path):
    started = []

    def start(**env):
        (home := tmp_path / f"worker-{len(started)}").mkdir()
        env = {"PATH": "/usr/bin:/bin", "TMPDIR": str(home), **env}
        started.append(
            subprocess.Popen([BIN / "canary", "worker"], cwd=home, env=env, stdout=subprocess.PIPE, text=True)
        )
        return started[-1].stdout.readline().split()[-2:]

    start.processes = started
    yield start
    for process in started:
        process.kill()
        process.communicate()


def report(folder):
    return json.loads((folder / "r.json").read_text())


def test_cases_spread_and_bundles_come_home_and_each_worker_serves_one_run(tmp_path, start_worker):
    tx = start_worker() + start_worker()
    (tmp_path / "mine.toml").write_text('version = 1\n[[task]]\nid = "a"\nsteps = [{exit = 3}]\nexpect = "blocked"\n')
    names = ("mine.toml", "quarantine-live", "all-succeed", "--io", "both")
    run = canary("run", *names, "--engine", "exit-0-on-partial", *tx, "--json", "r.json", "--out", "kept", cwd=tmp_path)
    results = report(tmp_path)["results"]
    assert (run.returncode, [result["verdict"] for result in results]) == (1, ["pass"] * 2 + ["fail"] * 4)
    for bundle in (Path(result["bundle"]) for result in results[2:]):
        assert (bundle.parent, len(list(bundle.rglob("journal.jsonl")))) == (tmp_path / "kept", 1)
    assert canary("repro", results[2]["bundle"], cwd=tmp_path).stdout.endswith("exit-honest failed again.\n")
    assert [process.wait(DEADLINE_S) for process in start_worker.processes] == [0, 0]
    assert [list(home.iterdir()) for home in tmp_path.glob("worker-*")] == [[], []]


def test_seeds_spread_and_give_what_one_machine_gives(tmp_path, start_worker):
    args = ("sim", "--seeds", "0:80", "--engine", "rung-without-key", "--json", "r.json")
    assert canary(*args, *start_worker(), *start_worker(), cwd=tmp_path).returncode == 1
    remote = report(tmp_path)
    canary(*args, "-n", "1", cwd=tmp_path)
    assert (remote, remote["runs"]) == (report(tmp_path), 80)


def test_a_worker_with_other_code_is_refused(tmp_path, start_worker):
    shutil.copytree(Path(package.__file__).parent, tmp_path / "old" / "canary")
    with (tmp_path / "old" / "canary" / "__init__.py").open("a") as file:
        file.write("# older\n")
    for name in ("stubs", "scenarios"):
        (tmp_path / "old" / name).symlink_to(bundled() / name)
    run = canary("run", "all-succeed", *start_worker(PYTHONPATH=str(tmp_path / "old")), cwd=tmp_path)
    assert (run.returncode, "a worker runs other code" in run.stderr) == (2, True)


def test_a_worker_that_is_not_there_gives_no_verdict(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        tx = f"--tx=socket=127.0.0.1:{closed.getsockname()[1]}"
        run = canary(
            "run", "all-succeed", tx, "--junit", "j.xml", "--baseline=b.json", "--update-baseline", cwd=tmp_path
        )
    assert (run.returncode, "Check each --tx" in run.stderr, "Traceback" in run.stderr) == (125, True, False)
    assert 'errors="1"' in (tmp_path / "j.xml").read_text()
    assert not (tmp_path / "b.json").exists()


def test_shards_cover_everything_once(tmp_path):
    cases, seeds = [], []
    for shard in ("1/2", "2/2"):
        canary("run", "regressions", "--shard", shard, "-n", "1", "--io", "pipe", "--json", "r.json", cwd=tmp_path)
        cases += [result["scenario"] for result in report(tmp_path)["results"]]
        canary("sim", "--seeds", "10:15", "--shard", shard, "-n", "1", "--json", "r.json", cwd=tmp_path)
        seeds += report(tmp_path)["seeds"]
    assert sorted(cases) == sorted(path.stem for path in (bundled() / "scenarios" / "regressions").iterdir())
    assert seeds == [[10, 12], [12, 15]]
    assert canary("run", "all-succeed", "--shard", "3/3", cwd=tmp_path).returncode == 2


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="it takes root on Linux to be another user")
def test_a_worker_runs_nothing_for_another_user_and_goes_on_waiting(tmp_path, start_worker):
    tx = start_worker()
    code = repr(f"open({str(tmp_path / 'ran')!r}, 'w')")
    sends = f"""import os, socket, sys, encodings.idna
os.setuid(65534)
link = socket.create_connection(("127.0.0.1", {tx[1].rpartition(":")[2]}))
link.sendall(sys.argv[1].encode() + b"\\n")
link.recv(1)"""
    subprocess.run([sys.executable, "-c", sends, code], capture_output=True, timeout=DEADLINE_S, check=False)
    assert not (tmp_path / "ran").exists()
    assert canary("run", "all-succeed", "--io", "pipe", *tx, cwd=tmp_path).returncode == 0
