"""The `ssh=` gateway, against an sshd that the test starts on loopback with keys of its own."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.common import canary, loop_profile

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")

SERVER_SETTINGS = """ListenAddress 127.0.0.1:{port}
HostKey "{folder}/host"
AuthorizedKeysFile "{folder}/user.pub"
AuthenticationMethods publickey
PidFile none
StrictModes no
PermitUserRC no
UsePAM {pam}
"""
CLIENT_SETTINGS = """Host worker
HostName 127.0.0.1
Port {port}
IdentityFile "{folder}/user"
IdentitiesOnly yes
IdentityAgent none
HostKeyAlias worker
UserKnownHostsFile "{folder}/known_hosts"
BatchMode yes
"""


@pytest.fixture
def gateway(tmp_path):
    if not (SSHD and shutil.which("ssh")):
        pytest.skip("sshd or ssh is not installed")
    (folder := tmp_path / "ssh").mkdir()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "known_hosts").write_text(f"worker {(folder / 'host.pub').read_text()}")
    pam = "yes" if os.getuid() == 0 else "no"  # Without it, root is refused if it has no password.
    (folder / "server").write_text(SERVER_SETTINGS.format(port=port, folder=folder, pam=pam))
    (folder / "client").write_text(CLIENT_SETTINGS.format(port=port, folder=folder))
    with subprocess.Popen([SSHD, "-D", "-e", "-f", folder / "server"], stderr=subprocess.PIPE, text=True) as server:
        try:
            said = server.stderr.readline()
            if "privilege separation directory" in said:
                pytest.skip(f"sshd is not set up: {said.strip()}")
            assert "Server listening" in said
            yield f"ssh=worker//ssh_config={folder / 'client'}//python={sys.executable}//chdir={folder}"
        finally:
            server.terminate()


def test_a_case_runs_behind_ssh_and_its_bundle_comes_home(tmp_path, gateway):
    script = 'echo go | claude -p; echo "$PATH" > path.txt; exit 4'
    (tmp_path / "loop.toml").write_text("version = 1\n" + loop_profile(script))
    (tmp_path / "mine.toml").write_text('version = 1\nsentinel = false\n[[task]]\nid = "a"\n')
    tx = f"--tx={gateway}//env:PATH=/usr/bin:/bin:/only-on-the-worker"
    run = canary("run", "mine.toml", "--engine=loop.toml", "--io=pipe", tx, "--json=r.json", "--out=kept", cwd=tmp_path)
    assert run.returncode == 1, run
    bundle = Path(json.loads((tmp_path / "r.json").read_text())["results"][0]["bundle"])
    assert bundle.parent == tmp_path / "kept"
    assert "/only-on-the-worker" in (bundle / "workspace" / "path.txt").read_text()
