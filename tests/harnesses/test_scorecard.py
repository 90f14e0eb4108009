"""Every cell of docs/scorecard.md, against a fresh install of each harness."""

import functools
import os
import re
import shutil
import subprocess
import sys

import pytest

from support.common import ROOT, findings, install, needs_namespaces

pytestmark = needs_namespaces

PINS = {"ralphify": "ralphify==0.3.0", "ralphy": "ralphy==4.0.1", "ralph-orchestrator": "ralph-orchestrator==1.2.3"}
PINS |= {"takt": "takt@0.39.0", "acpx": "acpx@0.19.1", "claude-task-master": "claude-task-master==0.1.91"}
PINS["ralphy-parallel"] = PINS["ralphy"]


def cells():
    for table in re.findall(r"(?:^\|.*\n)+", (ROOT / "docs/scorecard.md").read_text(), re.MULTILINE):
        head, _, *rows = (
            [re.sub("[`*]", "", cell).strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
        )
        for _, scenario, check, *verdicts in rows:
            for engine, verdict in zip(head[3:], verdicts, strict=True):
                yield pytest.param(engine, scenario, check, verdict, id=f"{engine}-{scenario}-{check}")


def path_with(pin, folder):
    """Each has its own environment: two of them install a `ralph`."""
    if "@" not in pin:
        python = shutil.which("python3.12") if pin.startswith("claude-task-master") else sys.executable
        return str(install(folder, pin, python or pytest.skip("needs python3.12")))
    node = shutil.which("node") or pytest.skip("needs Node.js")
    if [*map(int, subprocess.check_output([node, "-p", "process.versions.node"]).split(b"."))] < [22, 13]:
        pytest.skip("needs Node.js 22.13")
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", folder, pin], check=True)
    return f"{folder}/node_modules/.bin{os.pathsep}{os.path.dirname(node)}"


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    path_of_pin = functools.cache(lambda pin: path_with(pin, tmp_path_factory.mktemp("harness")))
    return lambda engine: path_of_pin(PINS[engine])


@pytest.mark.parametrize(("engine", "scenario", "check", "verdict"), list(cells()))
def test_the_scorecard_is_true(run_scenario, installed, monkeypatch, engine, scenario, check, verdict):
    monkeypatch.setenv("PATH", f"{installed(engine)}{os.pathsep}/usr/bin:/bin")
    finding = findings(run_scenario(scenario, engine, io="pty"))[check]
    assert finding.verdict == verdict, f"{finding.message}\n" + "\n".join(finding.evidence)
