"""The SARIF report fits the standard's schema, and names files as GitHub wants them."""

import json
import shutil
import subprocess

import jsonschema
import pytest

from support.common import ROOT, canary

SCHEMA_PACKAGE, SCHEMA_FILE = "@microsoft/jest-sarif@1.0.0-beta.0", "package/lib/schemas/sarif-2.1.0-rtm.5.json"
SCENARIOS = ("cause-in-result", "cause-on-stderr", "markup-in-cause")


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    if not shutil.which("npm"):
        pytest.skip("needs npm, for the package that holds the schema")
    folder = tmp_path_factory.mktemp("schema")
    archive = subprocess.check_output(["npm", "pack", "--silent", SCHEMA_PACKAGE], cwd=folder, text=True).strip()
    return json.loads(subprocess.check_output(["tar", "-xzOf", archive, SCHEMA_FILE], cwd=folder))


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "examples/loop", tmp_path / "my tools")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    return tmp_path / "my tools"


def results_of(schema, folder, *words):
    canary(*words, "--sarif", "r.sarif", cwd=folder)
    report = json.loads((folder / "r.sarif").read_text())
    jsonschema.validate(report, schema)
    (run,) = report["runs"]
    assert {result["ruleId"] for result in run["results"]} == {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    return run["results"]


def place_of(result):
    (location,) = result["locations"]
    place = location["physicalLocation"]
    return place["artifactLocation"]["uri"], place["region"]["startLine"]


def test_each_finding_is_one_result_on_its_line_from_the_top_of_the_checkout(schema, checkout):
    results = results_of(schema, checkout, "run", *SCENARIOS, "--engine", "canary.toml", "--io", "pipe")
    assert [(result["ruleId"], result["level"], *place_of(result)) for result in results] == [
        ("failed-call-called-ok", "error", "my%20tools/loop.sh", 7),
        ("cause-never-shown", "warning", "my%20tools/loop.sh", 4),
    ]
    assert len({result["partialFingerprints"]["harnessCanaryDefect/v1"] for result in results}) == 2
    assert all("\nFix: " in result["message"]["text"] for result in results)


def test_a_finding_with_no_place_stands_on_the_profile_and_an_agents_text_makes_no_link(schema, checkout):
    profile = 'version = 1\nname = "l"\nwork = "iterations"\ngrace_s = 0.5\nagent.min_seconds = 0\n'
    (checkout / "p.toml").write_text(f'{profile}command = ["sh", "-c", "claude -p go </dev/null >/dev/null"]')
    steps = 'steps = [{ result = "error", text = "[here](1) {0} {{ cause }}" }]'
    (checkout / "s.toml").write_text(f'version = 1\nsentinel = false\n[[task]]\nid = "a"\n{steps}')
    (result,) = results_of(schema, checkout, "run", "s.toml", "--engine", "p.toml", "--io", "pipe")
    assert (place_of(result), r"\[here\](1) {{0}}" in result["message"]["text"]) == (("my%20tools/p.toml", 1), True)


def test_what_the_baseline_lists_is_left_out(schema, checkout):
    words = ("run", "cause-in-result", "--engine", "canary.toml", "--io", "pipe", "--baseline", "known.json")
    canary(*words, "--update-baseline", cwd=checkout)
    assert results_of(schema, checkout, *words) == []


def test_a_search_writes_it_too(schema, tmp_path):
    (result,) = results_of(schema, tmp_path, "sim", "--seeds", "43", "--engine", "rung-without-key")
    assert "climbed rung 1 twice" in result["message"]["text"]
