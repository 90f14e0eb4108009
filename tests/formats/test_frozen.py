"""What users stored with each format version still opens, whole. Add a folder for a new version; never change one."""

import json
import os
import re
import shutil
import sqlite3
import tomllib
from collections import Counter
from pathlib import Path

import jsonschema
import msgspec
import pytest

from canary.cli.schemas import TYPES, schema_of
from canary.errors import InputError
from canary.execution.bundles.replay import judge_bundle
from canary.execution.cases import load
from canary.history.bundle import load_history, load_record
from canary.runplan.core.inputs.plan import parse_plan
from canary.runplan.core.inputs.settings import parse_settings
from canary.runplan.core.records import codec
from canary.spec.baseline import load_baseline
from canary.spec.profile_loader import bundled_profiles, load_profile
from canary.spec.scenario_loader import find_scenarios
from support.common import canary
from support.probe import connect

V1, V2 = Path(__file__).parent / "v1", Path(__file__).parent / "v2"
OLDER_BUNDLES = ("bundle", "loop-bundle", "bundle-of-second-release")
RUN_ID = "20270104-091500-3fa2c1"

# For each format: its sample, and how the product opens it.
SAMPLES = {
    "scenario": ("scenario.toml", lambda path: [load(path).file]),
    "profile": ("profile.toml", lambda path: [load_profile(str(path)).file]),
    "settings": ("runplan.toml", lambda path: [parse_settings(path.read_bytes(), "")]),
    "baseline": ("baseline.json", lambda path: [load_baseline(path, "my-loop", False)]),
    "journal": ("kinds.jsonl", lambda path: list(map(codec.decode, path.read_bytes().splitlines()))),
    "bundle-case": ("bundle/case.json", lambda path: [load_record(path.parent)]),
    "bundle-history": ("bundle/history.json", lambda path: [load_history(path.parent)]),
    "run-setup": ("run/setup.json", lambda path: [msgspec.json.decode(path.read_bytes(), type=TYPES["run-setup"])]),
}


def documents(path):
    text = path.read_text("utf-8")
    return (
        [tomllib.loads(text)]
        if path.suffix == ".toml"
        else list(map(json.loads, text.splitlines() if path.suffix == ".jsonl" else [text]))
    )


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], item) for key, item in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize(
    ("path", "name"),
    [
        *((V1 / file, name) for name, (file, _) in SAMPLES.items() if name != "bundle-history"),
        *((V2 / file, name) for name, (file, _) in SAMPLES.items()),
        (V2 / "loop-bundle/case.json", "bundle-case"),
        (V2 / "loop-bundle/history.json", "bundle-history"),
    ],
)
def test_nothing_of_a_sample_is_lost_and_it_fits_its_schema(path, name):
    opened = SAMPLES[name][1]
    assert documents(path)
    jsonschema.Draft202012Validator.check_schema(schema_of(name))
    validator = jsonschema.Draft202012Validator(schema_of(name))
    for value, stored in zip(opened(path), documents(path), strict=True):
        assert holds(json.loads(msgspec.json.encode(value)), stored)
        validator.validate(stored)


def leaves(value):
    if isinstance(value, dict):
        return leaves(list(value.values()))
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list) else [value]


@pytest.mark.parametrize("name", OLDER_BUNDLES)
def test_every_text_and_number_of_an_older_history_is_in_the_migrated_one(name):
    (stored,) = documents(V1 / name / "history.json")
    migrated = json.loads(msgspec.json.encode(load_history(V1 / name)))
    jsonschema.validate(migrated, schema_of("bundle-history"))
    assert stored.pop("abandoned") == [call["number"] for call in migrated["calls"] if call["was_abandoned"]]
    lost = Counter(leaves(stored)) - Counter(leaves(migrated))
    assert set(lost) <= {None, False, 1}  # Absent facts, and the version.


def test_the_migration_gives_what_the_same_case_records_today():
    def facts(history):
        calls = [
            (call.purpose, call.task_id, call.role, call.outcome, call.asked.in_frames, call.was_abandoned)
            for call in history.calls
            if call.outcome == "success"  # Version 1 shows the format only of a call that has answered.
        ]
        return calls, [one.kind for one in history.interventions], [call.asked for call in history.tool_calls]

    migrated = load_history(V1 / "bundle-of-second-release")
    assert facts(migrated) == facts(load_history(V2 / "bundle"))
    assert [one.kind for one in migrated.interventions] == ["reply", "sigkill", "restart"]


@pytest.mark.parametrize("folder", [V1 / "bundle-of-second-release", V2 / "bundle", V2 / "loop-bundle"])
def test_a_bundle_with_codes_is_judged_as_it_was(folder):
    record = load_record(folder)
    now, then = judge_bundle(folder, record).checks, record.result.checks
    now = [one for one in now if one.check in {old.check for old in then} or one.verdict.red]
    assert [(one.check, one.verdict, one.codes) for one in now] == [(one.check, one.verdict, one.codes) for one in then]


@pytest.mark.parametrize("damage", [{"calls": 3}, {"calls": [{}]}, {"acts": [None]}, {"profile": []}, {"version": []}])
def test_a_damaged_older_history_is_refused_in_words(tmp_path, damage):
    (stored,) = documents(V1 / "bundle-of-second-release" / "history.json")
    (tmp_path / "history.json").write_text(json.dumps(stored | damage))
    with pytest.raises(InputError, match="Copy the bundle again"):
        load_history(tmp_path)


def test_a_plan_opens_and_fits_its_schema():
    plan, (meta, _, *tasks) = parse_plan((V1 / "plan.jsonl").read_bytes(), ""), documents(V1 / "plan.jsonl")
    for value, stored in zip([plan.meta, *plan.tasks], [meta, *tasks], strict=True):
        jsonschema.validate(stored, schema_of("plan"))
        assert holds({"type": stored["type"], **msgspec.to_builtins(value)}, stored)
    assert plan.prose == ["goal: Import CSV."]


def test_the_schemas_take_what_we_ship_and_refuse_a_slip():
    for name, paths in (("scenario", find_scenarios([])), ("profile", bundled_profiles().values())):
        validator = jsonschema.Draft202012Validator(schema_of(name))
        assert [path.name for path in paths if not validator.is_valid(documents(path)[0])] == []
        assert not validator.is_valid({**documents(next(iter(paths)))[0], "titel": "x"})


def test_a_bundle_is_judged_and_runs_again(tmp_path):
    for flags in (["--judge"], []):
        assert canary("repro", V1 / "bundle", *flags, cwd=tmp_path).stdout.endswith("debit-once failed again.\n")


def test_a_loops_bundle_that_names_no_checkout_runs_again(tmp_path):
    assert canary("repro", V1 / "loop-bundle", cwd=tmp_path).stdout.splitlines()[-1].startswith("Reproduced: ")


def test_a_loops_bundle_that_lacks_later_facts_gets_no_new_finding(tmp_path):
    result = judge_bundle(V1 / "loop-bundle", load_record(V1 / "loop-bundle"))
    found = {code for finding in result.checks for code in finding.codes}
    assert found == {"exit-nonzero-after-success", "idle-child-left"}


def put_run_into(project, version):
    """Returns its folder."""
    folder = project.root / ".runplan" / RUN_ID
    shutil.copytree(version / "run", folder)
    for path in (folder / "journal.jsonl", folder / "setup.json"):
        text = path.read_text().replace("/project", str(project.root))
        path.write_text(text.replace("1" * 40, project.git("rev-parse", "HEAD")), "utf-8")
    return folder


@pytest.mark.parametrize("version", [V1, V2])
def test_a_run_whose_harness_died_is_resumed(project, version):
    put_run_into(project, version)
    assert project.classes() == {"parser": "agent-error", "docs": "pending"}
    project.runplan("resume")
    assert project.classes() == {"parser": "agent-error", "docs": "done"}


def test_the_work_in_a_worktree_of_version_1_goes_on_in_a_clone(project):
    folder = put_run_into(project, V1)
    journal, worktree = folder / "journal.jsonl", folder / "worktrees/parser"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:4]))  # Its coder is at work.
    project.git("worktree", "add", "-qb", f"runplan/{RUN_ID}/parser", str(worktree))
    for name in ("committed", "staged", "untracked", "from-setup"):
        (worktree / name).write_text(name)
    os.mkfifo(worktree / "of-a-server")
    project.git("-C", str(worktree), "add", "committed")
    project.git("-C", str(worktree), "commit", "-qm", "own")
    project.git("-C", str(worktree), "add", "staged")
    (project.root / ".git/worktrees/parser/runplan-made-by-setup").write_text("from-setup")
    project.agent("parser", "test -e from-setup && git status -s | grep -q '^A  staged' && work; succeed")
    assert project.runplan("resume").returncode == 0
    assert project.git("ls-files").split() == [
        "README.md",
        "committed",
        "docs.txt",
        "parser.txt",
        "staged",
        "untracked",
    ]
    assert (worktree.exists(), len(project.git("worktree", "list").splitlines())) == (False, 1)


def test_the_probes_database_opens(tmp_path):
    (tmp_path / ".log-probe").mkdir()
    sqlite3.connect(tmp_path / ".log-probe" / "probe.sqlite3").executescript(
        (V1 / "probe.sql").read_text()
    ).connection.close()
    with connect(tmp_path) as probe:
        whole = probe("debug_session_get", sessionId=probe("debug_session_list")["sessions"][0]["id"])
        (log,) = probe.logs(whole["executions"][0]["id"])
    assert (whole["session"]["rootCause"], whole["hypotheses"][0]["evidence"][0]["text"]) == ("A setting", "It is off")
    assert (log["message"], log["data"], log["source"]) == ("settings", {"errors": "off"}, "loop.py:9")


NEWER = {
    "scenario.toml": "canary run scenario.toml",
    "profile.toml": "canary run --engine profile.toml",
    "baseline.json": "canary run all-succeed --baseline baseline.json",
    "bundle/case.json": "canary repro bundle",
    "bundle/history.json": "canary repro bundle --judge",
    "plan.jsonl": "runplan run plan.jsonl",
    "runplan.toml": "runplan run plan.jsonl",
    "run/journal.jsonl": "runplan status --dir .; canary record run",
    "run/setup.json": "runplan resume --dir .; canary record run",
}


@pytest.mark.parametrize("name", NEWER)
def test_a_newer_version_is_refused_with_the_advice_to_upgrade(project, name):
    shutil.copytree(V1, project.root, dirs_exist_ok=True)
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    newer = 2 if name == "plan.jsonl" else 3
    text, count = re.subn(r'(\bversion"? ?[:=] ?)1\b', rf"\g<1>{newer}", (V1 / name).read_text("utf-8"))
    assert count
    (project.root / name).write_text(text, "utf-8")
    for program, *words in map(str.split, NEWER[name].split(";")):
        run = project.runplan(*words) if program == "runplan" else canary(*words, cwd=project.root)
        assert (run.returncode, "upgrade harness-canary" in run.stderr.lower()) == (2, True), run.stderr
