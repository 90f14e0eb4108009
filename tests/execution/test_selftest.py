"""The self-test's own judgement. The broken harnesses themselves are run by `canary selftest`, which tox calls."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest
from msgspec.structs import replace

from canary.checks import CHECKS
from canary.execution.commands.selftest import CHECK_OF_CODE, row_of
from canary.findings.result import CheckResult, Result, Severity, Verdict, Violation
from canary.report import matrix
from canary.runplan.simulator.invariants import INVARIANTS
from canary.spec.broken import POCKET, STUBS, broken_harnesses
from canary.spec.profile import TerminalPatterns
from canary.spec.profile_loader import REFERENCE, load_profile
from support.common import canary

ONE_OF_TWO_MISSTATED = """from msgspec.structs import replace
from canary.cli import main
from canary.execution.commands import selftest
harnesses = selftest.broken_harnesses()
misstated = replace(harnesses["pocket-tasks-full-skips-numbers"], message="other words")
selftest.broken_harnesses = lambda: {one.name: one for one in (misstated, harnesses["pocket-tasks-last-result-only"])}
main.main(["selftest"])
"""

# No scenario for every harness can insist on a retry. `test_own_expectations.py` has sound and broken harnesses.
SHOWN_BY_A_TEST = {"expected-task-not-done"}
# The pocket task runner tries a task only twice.
FOR_LOOPS_ONLY = {
    *("goes-on-past-marker", "quoted-marker-ends-run"),
    *("retries-without-pause", "back-off-without-ceiling", "waits-past-reset", "calls-spent-before-reset"),
}
# The pocket loop has no tasks by name, and so no plan, blocks or API. `test_claims.py` has a loop with a plan.
FOR_TASK_RUNNERS_ONLY = {
    *("api-no-answer", "api-wrong-state", "api-wrong-usage", "journal-untrue", "usage-invented", "prompt-cut"),
    *("block-forged", "block-lacks-cause", "block-late", "block-missing", "block-repeated"),
    *("block-wrong-class", "block-wrong-log", "block-wrong-tail"),
    *("box-ticked-for-failed-work", "example-taken-for-task", "cause-under-wrong-task", "skipped-task-never-said"),
    *("done-task-run-again", "restart-takes-wrong-tasks"),
    *("started-after-dependency-failed", "started-before-dependency"),
}


def result(*failures, harness="broken"):
    checks = [
        CheckResult.of(check, "", [Violation(code=code, severity=Severity.HIGH, message=text)])
        for check, code, text in failures
    ]
    verdict = Verdict.FAIL if checks else Verdict.PASS
    return Result(harness=harness, scenario="s", io="pipe", agent="claude", verdict=verdict, checks=checks)


def test_every_check_has_a_broken_harness():
    checks = {CHECK_OF_CODE[harness.code] for harness in broken_harnesses().values()}
    assert checks == {*CHECKS, *INVARIANTS}


def test_every_code_with_a_severity_has_a_broken_pocket_harness_of_each_kind_that_it_applies_to():
    codes = {rule.code for check in CHECKS.values() for rule in check.rules if rule.severity}
    caught = {"iterations": set(), "tasks": set()}
    for harness in broken_harnesses().values():
        if harness.family == "pocket":
            caught[load_profile(harness.sound).file.work].add(harness.code)
    codes -= SHOWN_BY_A_TEST
    assert caught["iterations"] | caught["tasks"] == codes
    assert (codes - caught["iterations"], codes - caught["tasks"]) == (FOR_TASK_RUNNERS_ONLY, FOR_LOOPS_ONLY)


def test_each_fault_has_an_entry_in_the_manifest_and_each_entry_its_fault():
    written = {(path, "") for path in (STUBS / "broken").glob("*.py")}
    for path in (POCKET / "faults").glob("*.py"):
        written |= {(path, name) for name in re.findall(r"^class (\w+)", path.read_text("utf-8"), re.MULTILINE)}
    harnesses = broken_harnesses().values()
    assert {(harness.path, harness.class_name) for harness in harnesses} == written
    for harness in harnesses:
        assert (harness.sound == REFERENCE) == (harness.family == "runplan"), harness.name
        assert len(harness.about.splitlines()) == 1, harness.name


def pocket_imports():
    """What each module imports, also inside a function or under TYPE_CHECKING."""
    imports = {}
    for path in POCKET.rglob("*.py"):
        names = set()
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        module = ".".join(path.relative_to(STUBS).with_suffix("").parts)
        imports[module.removesuffix(".__init__")] = names
    return imports


def test_the_pocket_harnesses_import_only_the_standard_library_and_the_sound_parts_no_fault():
    imports = pocket_imports()
    packages = {name.partition(".")[0] for names in imports.values() for name in names}
    assert packages - sys.stdlib_module_names == {"pocket"}
    for module, names in imports.items():
        if not module.startswith("pocket.faults"):
            assert not any(name.startswith("pocket.faults") for name in names), module


def test_the_imports_of_the_pocket_harnesses_run_one_way():
    order = list(graphlib.TopologicalSorter(pocket_imports()).static_order())  # It raises on a circle, and names it.
    assert order.index("pocket.call") < order.index("pocket.harness") < order.index("pocket.loop")


def test_a_bare_pocket_profile_has_no_patterns():
    assert (
        load_profile("pocket-loop-bare").file.terminal
        == load_profile("pocket-tasks-bare").file.terminal
        == TerminalPatterns()
    )


def test_a_catch_counts_only_under_the_right_code_for_the_right_reason_and_alone():
    harness = broken_harnesses()["missing-flush"]
    right, hung = ("failure-live", harness.code, harness.message), ("finishes", "harness-hung", "hung")
    one_part_wrong = [result((*right[:index], "other", *right[index + 1 :])) for index in (1, 2)]
    outcomes = [result(right), result(), None, *one_part_wrong, result(right, hung)]
    rows = [row_of(harness, outcome) for outcome in outcomes]
    assert [row.ok for row in rows] == [True, False, False, False, False, False]
    text = "\n".join(matrix.Matrix(rows, list(CHECKS), [result(hung, harness="sound")]).lines())
    assert (text.count("WRONG: "), "FALSE ALARM on sound" in text, "1 of 6 broken" in text) == (5, True, True)
    below = text.partition("X: the check caught it")[2]
    assert [below.count(words) for words in ("WRONG missing-flush", "no check failed", "not judged")] == [5, 1, 1]
    report = matrix.Matrix(rows[:1], list(CHECKS), []).as_table()
    assert (report["version"], report["engines"][0]["name"], report["engines"][0]["caught_by"]) == (
        1,
        harness.name,
        ["failure-live"],
    )
    assert (report["engines"][0]["code"], report["engines"][0]["family"]) == ("cause-shown-late", "runplan")


def test_a_code_that_only_follows_from_another_finding_is_no_catch():
    harness = broken_harnesses()["pocket-loop-never-flushes"]
    both = result(("failure-shown", "cause-never-shown", ""), ("failure-live", harness.code, harness.message))
    root, effect = both.checks
    assert not row_of(harness, replace(both, checks=[root, effect.following(root)])).ok


def test_only_a_case_that_went_otherwise_is_explained_and_leaves_its_bundle(tmp_path):
    done = subprocess.run([sys.executable, "-c", ONE_OF_TWO_MISSTATED], cwd=tmp_path, capture_output=True, text=True)
    (bundle,) = (tmp_path / ".canary").iterdir()
    below = done.stdout.partition("X: the check caught it")[2]
    assert (done.returncode, "last-result-only" in below) == (1, False)
    assert "skips-numbers: in all-succeed, journal-sound must fail with other words, and give no other finding" in below
    assert ("journal-sound: seq has a gap" in below, f"bundle: {bundle}" in below) == (True, True)
    assert "seq has a gap" in canary("repro", bundle, cwd=tmp_path).stdout


def test_a_pty_hides_a_missing_flush_and_a_pipe_shows_it(run_scenario):
    assert run_scenario("quarantine-live", "missing-flush", io="pty").result.verdict is Verdict.PASS
    (defect,) = run_scenario("quarantine-live", "missing-flush", io="pipe").result.defects
    assert (defect.check, defect.message) == ("failure-live", "why t2 failed was shown only after the run had gone on")


@pytest.mark.parametrize(
    ("scenario", "harness", "io"),
    [("max-budget", "pocket-loop-backoff", "pipe"), ("silent-after-init", "pocket-loop-dashboard", "pty")],
)
def test_a_sound_harness_may_stop_at_its_budget_and_show_a_stall_on_a_full_screen(run_scenario, scenario, harness, io):
    assert run_scenario(scenario, harness, io=io).result.verdict is Verdict.PASS
