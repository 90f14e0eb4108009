import json
import os
import subprocess
import sys

from support.common import DEADLINE_S

REQUEST = json.dumps({"id": 1, "method": "initialize", "params": {"padding": "x" * (1 << 20)}}).encode() + b"\n"


def test_a_server_whose_stdin_breaks_before_its_exit_is_seen_is_reported_by_that_exit(tmp_path):
    for name in ("reports", "gate"):
        os.mkfifo(tmp_path / name)
    server = ["sh", "-c", "exec 0<&-; read -r _ < gate; exit 3"]
    argv = [sys.executable, "-m", "canary.engine.host.tap", "reports", *server]
    with (
        open(os.open(tmp_path / "reports", os.O_RDWR), "rb") as reports,
        subprocess.Popen(argv, cwd=tmp_path, stdin=subprocess.PIPE) as tap,
    ):
        try:
            tap.stdin.write(REQUEST * 2)  # More than a pipe holds: when this returns, the first has been refused.
        finally:
            (tmp_path / "gate").write_text("go\n")
        assert tap.wait(DEADLINE_S) == 3
        assert json.loads(reports.readline()) == {"failed": "it exited 3"}
