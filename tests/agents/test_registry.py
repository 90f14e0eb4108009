"""Personas are registered in one table. A new row is a new choice everywhere, and the default stays."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import canary as package
from canary.bundled import bundled
from support.common import canary

AIDER = "from canary.agents.personas.claude import Claude\n\n\nclass Aider(Claude):\n    pass\n"

AGENTS_OF_SCENARIOS = """import json, sys
from canary.execution.cases import cases_of, load
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios
profile = load_profile("reference")
cases = [case for path in find_scenarios([]) for case in cases_of(load(path), profile, "pipe", sys.argv[1], 0)]
print(json.dumps([(case.scenario.name, case.agent) for case in cases]))
"""

TOOL_SCHEMA = """import msgspec
from canary.probe.running import ExecutionRun
print(msgspec.json.schema(ExecutionRun)["$defs"]["ExecutionRun"]["properties"]["agent"])
"""


@pytest.fixture(scope="module")
def with_aider(tmp_path_factory):
    """The environment of a copy of the package that has a third persona, first in the table and by name."""
    root = tmp_path_factory.mktemp("aider")
    shutil.copytree(Path(package.__file__).parent, root / "canary")
    for name in ("stubs", "scenarios"):
        (root / name).symlink_to(bundled() / name)
    (root / "canary/agents/personas/aider.py").write_text(AIDER)
    table = root / "canary/agents/personas/__init__.py"
    row = '"aider": "canary.agents.personas.aider:Aider",'
    table.write_text(table.read_text().replace("PERSONAS = {", "PERSONAS = {" + row))
    return {"PYTHONPATH": str(root)}


def python(*args, env):
    return subprocess.check_output([sys.executable, "-P", *args], env={**os.environ, **env}, text=True)


def test_a_new_persona_moves_no_scenario_off_its_agent(with_aider):
    before, after = (json.loads(python("-c", AGENTS_OF_SCENARIOS, "auto", env=env)) for env in ({}, with_aider))
    assert after == before
    assert ["all-succeed", "claude"] in after
    both = json.loads(python("-c", AGENTS_OF_SCENARIOS, "both", env=with_aider))
    assert {agent for _, agent in both} == {"claude", "codex"}


def test_a_new_persona_is_among_the_choices(with_aider, tmp_path):
    assert "aider, claude" in canary("run", "--help", cwd=tmp_path, env=with_aider).stdout
    assert "aider, claude" in canary("explore", "--help", cwd=tmp_path, env=with_aider).stdout
    assert "Change it to 'aider'" in canary("run", "--agent", "aidr", cwd=tmp_path, env=with_aider).stderr
    assert "aider, claude" in python("-m", "pytest", "--help", env=with_aider)
    assert "['aider', 'claude'," in python("-c", TOOL_SCHEMA, env=with_aider)


def test_a_new_persona_is_a_command_that_a_harness_can_call(with_aider, tmp_path):
    args = ("exec", "all-succeed", "--calls", "calls.json", "--", "sh", "-c", "aider -p go </dev/null")
    assert canary(*args, cwd=tmp_path, env=with_aider).returncode == 0
    (call,) = json.loads((tmp_path / "calls.json").read_text())["calls"]
    assert (call["agent"], call["outcome"]) == ("aider", "success")
