"""Runs one command and leaves nothing of it behind, also when the probe is killed.

Usage: python -m canary.probe.supervisor REPORT_FD
Its stdin gives the job as a line of JSON, and is then its lifeline. It writes how the command ended to REPORT_FD.
"""

import json
import os
import select
import subprocess
import sys
import time

from canary.runner.processes import isolation
from canary.runner.processes.orphan_search import MARK


def supervise(argv: list[str], cwd: str, env: dict[str, str], seconds: float) -> dict[str, object]:
    mark = f"probe-{os.getpid()}"
    isolation.adopt_orphans(mark)
    try:
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, cwd=cwd, env={**env, MARK: mark}, process_group=0)
    except OSError as error:
        return {"problem": f"cannot start {argv[0]}: {error.strerror}"}
    deadline = time.monotonic() + seconds
    try:
        while process.poll() is None:
            if time.monotonic() > deadline:
                return {"stopped": "timeout"}
            if select.select([0], [], [], 0.01)[0]:
                return {"stopped": "cancelled"}
        leftovers, untraced = len(isolation.descendants()), isolation.untraced_orphans()
        return {"code": process.returncode, "leftovers": leftovers, "untraced": untraced}
    finally:
        isolation.kill_descendants()


if __name__ == "__main__":
    os.write(int(sys.argv[1]), json.dumps(supervise(*json.loads(sys.stdin.readline()))).encode())
