"""The harnesses that `canary explain` shows are real: each is run, and is judged as its entry says."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from canary.execution.cases import load
from canary.execution.one_case.outcome import RunOptions
from canary.explain.codes import all_codes
from canary.explain.example import FILE_NAMES, SCENARIO_FILE, side_of
from canary.findings.result import Verdict
from canary.spec import Case
from canary.spec.broken import broken_harnesses
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios

ENTRIES = {name: code.entry for name, code in all_codes().items()}
EXAMPLES = {code: entry.example for code, entry in ENTRIES.items() if entry.example}
SKETCHES = {code: entry.sketch for code, entry in ENTRIES.items() if entry.sketch}


def run_case(suite, scenario, harness):
    (path,) = find_scenarios([str(scenario)])
    outcome = suite.run(Case(load(path), load_profile(str(harness)), "pipe", "claude", 0), RunOptions())
    assert outcome.result, outcome
    return outcome.result


def run_example(suite, folder, example, side, more_keys=""):
    folder.mkdir()
    (folder / FILE_NAMES[example.language]).write_text(side_of(example.diff, side))
    (folder / "example.toml").write_text(f"{example.profile(side)}\n{more_keys}")
    (folder / SCENARIO_FILE).write_text(example.scenario_text)
    scenario = folder / SCENARIO_FILE if example.scenario_text else example.scenario
    return run_case(suite, scenario, folder / "example.toml")


def found(result):
    return {violation.code: violation.message for one in result.checks for violation in one.violations}


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_wrong_harness_gives_the_code_and_the_right_one_passes(code, suite, tmp_path):
    example, choice_keys = EXAMPLES[code], ENTRIES[code].choice_keys
    with ThreadPoolExecutor() as pool:
        wrong = pool.submit(run_example, suite, tmp_path / "wrong", example, "wrong")
        right = pool.submit(run_example, suite, tmp_path / "right", example, "right")
        if choice_keys:
            declared = run_example(suite, tmp_path / "declared", example, "wrong", choice_keys)
            assert declared.was_judged
            assert found(declared) == {}
    assert code in found(wrong.result()), found(wrong.result())
    assert found(right.result()) == {}
    (check,) = [one.check for one in wrong.result().checks if code in one.codes]
    (judged,) = [one for one in right.result().checks if one.check == check]
    assert judged.verdict is Verdict.PASS, judged.message


@pytest.mark.parametrize(
    ("code", "key"),
    [
        ("block-missing", "terminal.block"),
        ("transcript-lost", "transcript.files"),
        ("journal-unreadable", "journal.format"),
        ("journal-gap", "journal.seq"),
        ("journal-wrong-ids", "journal.attempt_id"),
        ("stall-not-said-once", "terminal.stall"),
        ("healthy-agent-killed", "stall_args"),
        ("profile-misreads-harness", "terminal.done"),
    ],
)
def test_a_key_that_may_be_left_out_takes_the_finding_with_it(code, key, suite, tmp_path):
    others = [line for line in EXAMPLES[code].keys.splitlines() if not line.startswith(key)]
    example = replace(EXAMPLES[code], keys="\n".join(others))
    assert f"`{key}`" in ENTRIES[code].choice
    assert code not in found(run_example(suite, tmp_path / "wrong", example, "wrong"))


def test_a_stated_time_after_the_result_excuses_a_wait_that_is_longer_than_max_gap_s(suite, tmp_path):
    example = replace(EXAMPLES["waits-for-finished-agent"], keys="max_gap_s = 2\ngrace_s = 4")
    assert found(run_example(suite, tmp_path / "right", example, "right", "policy.after_result_s = 4")) == {}


@pytest.mark.parametrize("code", SKETCHES)
def test_a_code_with_a_sketch_has_a_broken_harness_that_the_self_test_catches_with_it(code):
    assert code in {harness.code for harness in broken_harnesses().values()}
