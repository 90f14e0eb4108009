import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent
DEADLINE_S = 60
ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the reference material in ../shared is absent")


def only_linux(reason):
    return pytest.mark.skipif(sys.platform != "linux", reason=reason)


def canary(*args, cwd, env=None, under=()):
    """Without the counts of progress, which a pipe gets only when the machine is slow. `under` is a launcher."""
    done = subprocess.run(
        [*under, BIN / "canary", *map(str, args)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    done.stdout = re.sub(r"(?m)^  \d+ of \d+(?:  .*)?\n", "", done.stdout)
    return done


def findings(outcome):
    assert outcome.result, outcome
    return {finding.check: finding for finding in outcome.result.checks}


def red(outcome):
    return {name: finding.message for name, finding in findings(outcome).items() if finding.verdict.red}


def until(condition):
    """For a change that sends no event: a file of another process, or the end of one that is not our child."""
    deadline = time.monotonic() + DEADLINE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def pid_in(path):
    return int(until(lambda: path.exists() and path.read_text().endswith("\n") and path.read_text()))


def loop_profile(script, extra="", work="iterations"):
    """The profile of a harness that is a shell script."""
    files = f'[files]\n"loop.sh" = {json.dumps(script, ensure_ascii=False)}\n'
    return f'name = "loop"\ncommand = ["sh", "loop.sh"]\nwork = "{work}"\n{extra}\n{files}'


def install(folder, requirement, python=sys.executable):
    """A fresh environment that holds `requirement`. Returns the folder of its commands."""
    subprocess.run([BIN / "uv", "venv", "-q", "--python", python, folder], check=True)
    subprocess.run([BIN / "uv", "pip", "install", "-q", "--python", folder, requirement], check=True)
    return folder / "bin"


def cannot_isolate():
    probe = (
        "from canary.runner.processes.isolation import enter_loopback_only, works; print(works(enter_loopback_only))"
    )
    return subprocess.check_output([sys.executable, "-c", probe], text=True).strip() != "True"


needs_namespaces = pytest.mark.skipif(cannot_isolate(), reason="other people's programs run only with no network")
