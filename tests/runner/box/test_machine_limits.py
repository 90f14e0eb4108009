"""A full disk, or a limit on processes, gives no verdict and is named."""

import os
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from support.common import canary, loop_profile, needs_namespaces
from support.folders import write_files

ONE_TASK = 'version = 1\nsentinel = false\n[[task]]\nid = "a"\n'
GRADE = ("run", "s.toml", "--engine", "p.toml", "--io", "pipe")


def files_for(step, keys=""):
    """A harness that is sound as long as its step works, and else says nothing of why."""
    script = f"claude -p go </dev/null && {{ {step}; }} 2>/dev/null || {{ echo failed; exit 1; }}"
    return {"s.toml": ONE_TASK, "p.toml": "version = 1\n" + loop_profile(script, keys)}


@needs_namespaces
@pytest.mark.parametrize(
    ("size", "step", "keys"),
    [
        ("size=2m", "head -c 3000000 /dev/zero > log", ""),
        ("size=2m", "head -c 3000000 /dev/zero > log || { rm log; false; }", ""),
        ("nr_inodes=150", "touch $(seq 200)", ""),
        ("size=16k", ":", ""),
        ("size=16k", ":", 'project = "."'),
    ],
    ids=["filled", "filled-and-freed", "no-more-files", "from-the-start", "in-the-copying"],
)
def test_a_full_temporary_disk(tmp_path, tmp_path_factory, size, step, keys):
    small = tmp_path_factory.mktemp("d")
    mounts = ["unshare", "-Urm", "sh", "-c", f'mount -t tmpfs -o {size} tmpfs "$0" && TMPDIR=$0 exec "$@"', small]
    done = canary(*GRADE, cwd=write_files(tmp_path, files_for(step, keys)), under=mounts)
    assert (done.returncode, "is full" in done.stdout + done.stderr) == (125, True), done.stdout + done.stderr
    assert "Traceback" not in done.stdout + done.stderr


@pytest.fixture
def control_group():
    group = next((top for top in (Path("/sys/fs/cgroup/pids"), Path("/sys/fs/cgroup")) if top.is_dir()), Path("/none"))
    group /= f"canary-test-{uuid.uuid4().hex}"
    try:
        group.mkdir()
    except OSError:
        pytest.skip("no control group can be made here")
    yield group
    group.rmdir()


@pytest.mark.parametrize("limit", [1, 2, 4, 6, 9, 30])
def test_a_limit_on_processes_wherever_it_is_met(tmp_path, control_group, limit):
    if not (control_group / "pids.max").exists():
        pytest.skip("control groups do not count processes here")
    (control_group / "pids.max").write_text(str(limit))
    starts_many = f'{sys.executable} -c \'import subprocess; [subprocess.Popen(["sleep", "9"]) for _ in range(40)]\''
    joins = ["sh", "-c", 'echo $$ > "$0/cgroup.procs"; exec "$@"', control_group]
    done = canary(*GRADE, cwd=write_files(tmp_path, files_for(starts_many)), under=joins)
    said = done.stdout + done.stderr
    assert (done.returncode, "a process could not be started" in said, "Traceback" in said) == (125, True, False), said


@pytest.mark.skipif(sys.platform != "linux", reason="only on Linux can a thread try that limit")
def test_the_users_own_limit_on_processes(tmp_path):
    script = """import os, pathlib, resource
from canary.runner.box.machine_limits import MachineLimits
if os.geteuid() == 0:  # Root has no such limit.
    os.setuid(64321)
limits = MachineLimits(pathlib.Path("/"))
print(limits.reached_now())
resource.setrlimit(resource.RLIMIT_NPROC, (5, 5))
print(limits.reached_now())"""
    ample, tight = subprocess.check_output([sys.executable, "-c", script], text=True, env=os.environ).splitlines()
    assert (ample, "your limit of 5 processes" in tight) == ("None", True)
