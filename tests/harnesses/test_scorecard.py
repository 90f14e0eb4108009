"""Grades a fresh install of each public harness, from the profile that `canary init` writes for it."""

import json
import os
import subprocess

import msgspec
import pytest
from harnesses.installing import make_project
from harnesses.public_harnesses import HARNESSES

from canary.text import toml_text
from support.common import BIN, findings, needs_namespaces

pytestmark = needs_namespaces

WHOLE_CATALOGUE = bool(os.environ.get("WHOLE_CATALOGUE"))
INIT_WORKS, INIT_NEEDS_A_HAND = 0, 1
BUNDLED_PROFILES = {
    "acpx": "acpx",
    "claude-task-master": "claude-task-master",
    "ralph-orchestrator": "ralph-orchestrator",
    "ralphify": "ralphify",
    "ralphy": "ralphy",
    "ralphy-parallel": "ralphy",
    "takt": "takt",
}
MAKE_A_REFUSED_CALL = {"ralphy"}


def laid_over(keys, more):
    """Tables are merged, and any other value is replaced."""
    merged = dict(keys)
    for name, value in more.items():
        merged[name] = laid_over(keys.get(name, {}), value) if isinstance(value, dict) else value
    return merged


@pytest.mark.parametrize("name", HARNESSES)
def test_the_canary_finds_what_the_scorecard_lists(name, installed, tmp_path):
    harness = HARNESSES[name]
    project = make_project(harness, installed(name), tmp_path / "project")
    (tmp_path / "home").mkdir()
    env = {"PATH": installed(name).path, "HOME": str(tmp_path / "home"), "LANG": "C.UTF-8"}

    def canary(*words):
        return subprocess.run([BIN / "canary", *words], cwd=project, env=env, check=False).returncode

    init_exit = canary("init", *harness.init_options, "--", *harness.words)
    assert init_exit == INIT_WORKS or (init_exit == INIT_NEEDS_A_HAND and harness.init_needs_a_hand)
    profile = project / "canary.toml"
    keys = laid_over(msgspec.toml.decode(profile.read_bytes()), msgspec.toml.decode(harness.keys_by_hand))
    profile.write_text(toml_text.document(keys), encoding="utf-8")

    listed = sorted({finding.scenario for finding in harness.finding})
    scenarios = [*((harness.graded_on or ["catalogue"]) if WHOLE_CATALOGUE else listed), "variations"]
    canary("run", *scenarios, "--engine", profile, "--io", "pipe", "--json", tmp_path / "report.json")
    report = json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))
    found = [finding for finding in report["findings"] if finding["severity"] in ("high", "medium")]
    shown = {(finding["code"], case["scenario"]) for finding in found for case in finding["cases"]}
    assert {(finding.code, finding.scenario) for finding in harness.finding} <= shown
    assert {finding["code"] for finding in found} == {finding.code for finding in harness.finding}


@pytest.mark.parametrize(("profile", "name"), BUNDLED_PROFILES.items())
def test_a_bundled_profile_takes_its_harness_through_a_healthy_run(profile, name, installed, run_scenario, monkeypatch):
    monkeypatch.setenv("PATH", installed(name).path)
    outcome = run_scenario("all-succeed", profile, io="pty")
    finishes = findings(outcome)["finishes"]
    if profile in MAKE_A_REFUSED_CALL:
        assert [defect.code for defect in outcome.result.defects if defect.check == "finishes"] == ["call-refused"]
    else:
        assert finishes.verdict == "pass", finishes.message
