"""What fails a run, on hand-written results: the baseline, `fail_on`, and the findings grouped by code."""

from xml.etree import ElementTree

import pytest

from canary.checks.rule import PROFILE_MISREADS
from canary.execution.bundles.replay import failed_again
from canary.findings import known
from canary.findings.finding import findings_in, new_roots
from canary.findings.gate import Gate
from canary.findings.result import PROFILE_FAULT, CheckResult, Result, Severity, Verdict, Violation, worst
from canary.findings.search import breaches_in
from canary.report import files, text
from canary.report.summary import Summary
from canary.spec.baseline import Baseline, Known

SEVERITIES = {"lie": Severity.HIGH, "dark": Severity.MEDIUM, "taste": Severity.ADVICE}
PASSED, SKIPPED = (CheckResult(check="c", verdict=verdict, message="") for verdict in (Verdict.PASS, Verdict.SKIP))


def red(*codes, check="c"):
    """A code that has no severity above is an unknown."""
    violations = [Violation(code=code, severity=SEVERITIES.get(code), message=f"saw {code}") for code in codes]
    return CheckResult.of(check, "", violations)


def case(*findings, name="s"):
    verdict = worst(finding.verdict for finding in findings)
    return Result(scenario=name, io="pipe", agent="claude", verdict=verdict, checks=list(findings))


def baseline(*codes, version=2):
    return Baseline(version, "e", [Known("s", "claude", "pipe", "c", code) for code in codes])


@pytest.mark.parametrize(
    ("gate", "findings", "fails"),
    [
        (Gate(), [red("taste")], True),
        (Gate(fail_on=Severity.MEDIUM), [red("taste")], False),
        (Gate(fail_on=Severity.MEDIUM), [red("dark")], True),
        (Gate(fail_on=Severity.HIGH), [red("taste", "no-evidence")], True),
        (Gate(fail_on=Severity.HIGH), [red("dark"), red("lie", check="d").following(red("dark"))], True),
        (Gate(baseline("lie")), [red("lie")], False),
        (Gate(baseline("lie")), [red("lie", "taste")], True),
        (Gate(baseline("lie"), Severity.MEDIUM), [red("lie", "taste")], False),
        (Gate(baseline(None, version=1)), [red("lie", "taste", PROFILE_FAULT)], False),
        (Gate(baseline(None)), [red("lie", "no-evidence")], False),
        (Gate(baseline(None, PROFILE_FAULT)), [red(PROFILE_FAULT)], True),
    ],
)
def test_the_gate_goes_by_every_code_and_the_reports_name_what_failed_it(gate, findings, fails):
    result, summary = gate.mark(case(*findings)), Summary("e")
    summary.add(result)
    assert (result.verdict.red, summary.exit_code) == (True, int(fails))
    assert (ElementTree.fromstring(files.as_junit(summary)).find(".//failure") is not None) == fails
    assert any(root.finding.fails_gate for root in new_roots([result])) == fails
    explained = "\n".join(text.explain(result))
    assert [code for finding in findings for code in finding.codes if f"saw {code}" not in explained] == []


@pytest.mark.parametrize(
    ("before", "finding", "mended", "after"),
    [
        ([None], PASSED, [None], []),
        ([None], SKIPPED, [], [None]),
        ([None], red("no-evidence"), [], [None]),
        ([None], red(PROFILE_FAULT), [], [None]),
        ([None], red("lie", "dark"), [], ["dark", "lie"]),
        (["dark", "lie"], red("dark"), ["lie"], ["dark"]),
        (["lie"], red("dark"), [], ["dark", "lie"]),
        (["dark", "lie"], red("dark", PROFILE_FAULT), [], ["dark", "lie"]),
        (["lie"], red(PROFILE_FAULT), [], ["lie"]),
        ([], red("no-evidence"), [], ["no-evidence"]),
    ],
)
def test_what_mends_an_entry_and_what_an_update_writes(before, finding, mended, after):
    assert [entry.code for entry in known.mended(baseline(*before), [case(finding)])] == mended
    assert known.updated(baseline(*before), [case(finding)]) == baseline(*after)
    assert known.updated(baseline(*before), [case(PASSED, name="other")]) == baseline(*before)


def test_an_update_does_not_turn_a_fault_of_the_profile_green():
    summary = Summary("e", accepted=True)
    summary.add(case(red(PROFILE_MISREADS.code)))
    assert summary.exit_code == 1


def test_findings_are_grouped_by_code_with_consequences_after_their_causes():
    both = case(red("lie", "taste"), red("dark", check="d").following(red("lie")))
    results = [case(red("no-evidence"), name="a"), both, case(red("taste"), name="t")]
    assert [(group.code, group.follows, len(group.cases)) for group in findings_in(results)] == [
        ("lie", None, 1),
        ("dark", "lie", 1),
        ("taste", None, 2),
        ("no-evidence", None, 1),
    ]
    assert [[one.code for one in root.consequences] for root in new_roots(results)] == [["dark"], [], []]
    assert findings_in([both, case(red("dark", check="d"), name="alone")])[1].follows is None


def test_a_search_sees_each_code_but_for_consequences():
    findings = [red("lie", "taste"), red("dark", check="d").following(red("lie"))]
    assert list(breaches_in(findings)) == [("c", "lie"), ("c", "taste")]
    gate = Gate(baseline("lie"))
    assert [gate.knows_generated(*breach) for breach in breaches_in(findings)] == [True, False]


def test_a_repro_compares_codes_where_the_bundle_has_them():
    old = CheckResult(check="c", verdict=Verdict.FAIL, message="", codes=["c"])
    assert [failed_again(case(before), case(red("dark"))) for before in (red("dark"), red("lie"), old)] == [
        ["c"],
        [],
        ["c"],
    ]
