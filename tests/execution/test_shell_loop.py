"""`shell-loop` must be sound whenever a signal comes, or the self-test goes red by chance."""

import os
import select
import signal
import subprocess
from pathlib import Path

import canary

SHELL_LOOP = Path(canary.__file__).with_name("profiles") / "shell-loop.sh"
# The signal comes while bash is still starting the parts of the pipeline that reads the agent's output.
SIGNAL_IN_A_PIPELINE = f"shopt -s expand_aliases; alias tail='kill -TERM $$ {'| true ' * 100}| tail'"


def test_a_signal_in_the_middle_of_a_pipeline_ends_the_agent(tmp_path):
    (tmp_path / "jobs").mkdir()
    (tmp_path / "jobs" / "1-only").write_text("Work.")
    (tmp_path / "aliases").write_text(SIGNAL_IN_A_PIPELINE)
    (tmp_path / "claude").write_text("#!/bin/sh\necho $$ > agent.pid\nexec sleep 600\n")
    (tmp_path / "claude").chmod(0o755)
    env = os.environ | {"BASH_ENV": "aliases", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    ours, theirs = os.pipe()  # It is closed once all that the harness has started is gone.
    harness = subprocess.run(["bash", SHELL_LOOP, "claude"], cwd=tmp_path, env=env, pass_fds=[theirs], timeout=60)
    os.close(theirs)
    all_are_gone = bool(select.select([ours], [], [], 20)[0])
    os.close(ours)
    if not all_are_gone:
        os.kill(int((tmp_path / "agent.pid").read_text()), signal.SIGKILL)
    assert (harness.returncode, all_are_gone) == (130, True)
