"""The short report: what a run of many scenarios prints."""

import re
import shlex

import pytest

from canary.checks import CHECKS
from canary.findings.gate import Gate
from canary.findings.result import CheckResult, Result, Severity, Unjudged, Verdict, Violation
from canary.report.short import LINES_MAX
from canary.report.summary import Summary
from canary.report.terminal import ShortReport
from support.common import canary, loop_profile

CALLS_IT_OK = r"""for turn in 1 2 3; do claude -p go </dev/null 2>&1; printf 'turn %s ok\n' $turn; done; exit 1"""
FAILING = """version = 1
proves = ["verdict-honest", "failure-block"]
sentinel = false
[[task]]
id = "a"
expect = "blocked"
steps = [{ fail = "server-error", text = "[red]{{ cause }}" }]
"""
HANGING = 'version = 1\nproves = ["stall-noticed"]\nseconds = 1\n[[task]]\nid = "a"\nsteps = [{ hang = true }]\n'


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "stories").mkdir()
    for name, text in {"one": FAILING, "two": FAILING, "hang": HANGING}.items():
        (tmp_path / "stories" / f"{name}.toml").write_text(text)
    (tmp_path / "loop.toml").write_text(
        "version = 1\n" + loop_profile(CALLS_IT_OK, 'clock = "real"\nagent.min_seconds = 0')
    )
    return tmp_path


def test_a_finding_is_told_once_with_its_evidence_its_fix_and_a_command_that_repeats_it(folder):
    run = canary("run", "stories", "--engine", "loop.toml", "--io", "both", cwd=folder)
    live, report = run.stdout.split("the most severe first:\n")
    assert run.returncode == 1
    assert live.count("found [high: failed-call-called-ok]") == 1
    assert report.count("[high: failed-call-called-ok]") == 1
    assert re.search(r"\(one and 3 more\)\n.*\[red\]cause-.*\n.*screen: turn 1 ok\n    fix: .+\n    repeat: ", report)
    assert "  terminal.block would test failure-block: " in report
    assert "timeout_args" in report
    assert report.splitlines()[-1].startswith("loop: 0 passed, 4 failed, 2 skipped in ")
    assert not re.search("[\x1b\r]|^FAIL", run.stdout, re.MULTILINE)
    again = canary(*shlex.split(re.search("repeat: canary (.*)", report)[1]), cwd=folder)
    assert re.search(r"^FAIL one \[pipe, claude\].*failed-call-called-ok", again.stdout, re.MULTILINE | re.DOTALL)


def test_a_flag_gives_the_line_for_each_case(folder):
    run = canary("run", "stories", "--engine", "loop.toml", "--each-case", "--io", "both", cwd=folder)
    assert sorted(re.findall(r"^(FAIL|skip) ", run.stdout, re.MULTILINE)) == ["FAIL"] * 4 + ["skip"] * 2


def test_what_the_baseline_lists_is_not_told_again(folder):
    args = ("run", "stories", "--engine", "loop.toml", "--io", "pipe", "--baseline", "known.json")
    canary(*args, "--update-baseline", cwd=folder)
    run = canary(*args, cwd=folder)
    assert (run.returncode, "failed-call-called-ok" in run.stdout) == (0, False)
    assert "2 of them in the baseline" in run.stdout


def red_result(code, severity, text="it went wrong"):
    evidence = [f"{text} {number}" for number in range(16)]
    violation = Violation(code=code, severity=severity, message=text, evidence=evidence, next_actions=["Mend it."])
    finding = CheckResult.of("finishes", "", [violation])
    return Result(scenario=code, io="pipe", agent="claude", verdict=finding.verdict, repeat="again", checks=[finding])


def printed(capsys, results, unjudged=()):
    summary, report = Summary("loop", unjudged=list(unjudged)), ShortReport("Grading", len(results))
    for result in results:
        summary.add(result)
        report.case(result)
    report.close(summary)
    return capsys.readouterr().out


@pytest.mark.parametrize("count", [1, 8, 12, 20, 40, None])
def test_any_number_of_findings_fits_and_each_is_named(capsys, count):
    rules = list({rule.code: rule for check in CHECKS.values() for rule in check.rules}.values())[:count]
    unjudged = [Unjudged(scenario="s", io="pty", message=f"reason {n}", output="noise\n" * 60) for n in range(5)]
    out = printed(capsys, [red_result(rule.code, rule.severity) for rule in rules], unjudged)
    report = out.partition("the most severe first:")[2]
    assert len(out.splitlines()) <= LINES_MAX
    assert [rule.code for rule in rules if report.count(f": {rule.code}]") != 1] == []
    assert "in 3 more cases" in report


def test_the_less_severe_get_shorter_first_and_the_report_says_so(capsys):
    results = [red_result(f"{severity}-{n}", severity) for n in range(6) for severity in reversed(Severity)]
    out = printed(capsys, [*results, red_result("unsure", None)])
    told_whole = re.findall(r"^\[(\w+): .*\n    .*\n    fix: ", out, re.MULTILINE)
    assert told_whole[:6] == ["high"] * 6
    assert "advice" not in told_whole
    assert "Some were cut short." in out


def test_what_fails_the_gate_keeps_its_fix_longer_than_what_is_tolerated(capsys):
    results = [red_result("unsure", None), *(red_result(f"minor-{n}", Severity.ADVICE) for n in range(20))]
    out = printed(capsys, list(map(Gate(fail_on=Severity.HIGH).mark, results)))
    assert re.search(r"^\[unknown: unsure\].*\n    .*\n    fix: ", out, re.MULTILINE)
    assert "[advice: minor-0] (tolerated)" in out


def test_an_agents_text_stays_text(capsys):
    result = red_result("code", Severity.HIGH, "\x1b[2J[bold]a\nb")
    out = printed(capsys, [result])
    assert (result.verdict, "\x1b" in out) == (Verdict.FAIL, False)
    assert out.count(r"\x1b[2J[bold]a\nb") == 6
