"""Every cell of docs/scorecard.md, against a fresh install of each harness."""

import os
import re

import pytest

from support.common import ROOT, findings, install, needs_namespaces

pytestmark = needs_namespaces

PINS = {"ralphify": "ralphify==0.3.0", "ralphy": "ralphy==4.0.1", "ralph-orchestrator": "ralph-orchestrator==1.2.3"}
PINS["ralphy-parallel"] = PINS["ralphy"]


def cells():
    table = [line for line in (ROOT / "docs/scorecard.md").read_text().splitlines() if line.startswith("| ")]
    head, *rows = ([re.sub("[`*]", "", cell).strip() for cell in line.split("|")[1:-1]] for line in table)
    for _, scenario, check, *verdicts in rows:
        for engine, verdict in zip(head[3:], verdicts, strict=True):
            yield pytest.param(engine, scenario, check, verdict, id=f"{engine}-{scenario}-{check}")


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    found = {}

    def get(engine):
        if (pin := PINS[engine]) not in found:  # Each has its own environment: two of them install a `ralph`.
            found[pin] = install(tmp_path_factory.mktemp("harness"), pin)
        return found[pin]

    return get


@pytest.mark.parametrize(("engine", "scenario", "check", "verdict"), list(cells()))
def test_the_scorecard_is_true(run_scenario, installed, monkeypatch, engine, scenario, check, verdict):
    monkeypatch.setenv("PATH", f"{installed(engine)}{os.pathsep}/usr/bin:/bin")
    finding = findings(run_scenario(scenario, engine, io="pty"))[check]
    assert finding.verdict == verdict, f"{finding.message}\n" + "\n".join(finding.evidence)
