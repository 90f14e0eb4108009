"""The HTML report: one file that needs nothing else, and in which all text from agents stays text."""

import base64
import hashlib
from pathlib import Path
from typing import NamedTuple, get_args

import jinja2
from markupsafe import Markup

from canary.errors import EXIT_FINDINGS
from canary.findings.finding import CaseName, explain_command, new_roots
from canary.findings.result import CheckResult, Result, Verdict
from canary.history.timeline import Lane, Timeline
from canary.report import text
from canary.report.summary import Summary
from canary.report.untested import untested_promises
from canary.text.glossary import terms_for, terms_used
from canary.text.plain import count_of, elapsed, inert

_HERE = Path(__file__).parent
_POLICY = "default-src 'none'; style-src {style}; script-src {script}; img-src data:; base-uri 'none'"
# For each word: its sign, and its CSS class.
_BADGES = {
    "fail": ("✕", "bad"),
    "unknown": ("?", "warn"),
    "tolerated": ("t", "warn"),
    "known": ("k", "warn"),
    "pass": ("✓", "good"),
    "skip": ("·", ""),
}


class _PageCase(NamedTuple):
    anchor: str
    result: Result
    timeline: Timeline | None

    @property
    def word(self) -> str:
        return text.word_for(self.result)

    @property
    def check_results(self) -> dict[str, CheckResult]:
        return {checked.check: checked for checked in self.result.checks}

    @property
    def worst_first(self) -> list[CheckResult]:
        return sorted(self.result.checks, key=_check_order)

    def checks_with(self, verdict: Verdict) -> int:
        return sum(checked.verdict is verdict for checked in self.result.checks)


def _inert_lines(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return "\n".join(map(inert, str(value).split("\n"))) if is_text else value


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _worst_first(judged: Result | CheckResult) -> int:
    return list(_BADGES).index(text.word_for(judged))


def _check_order(checked: CheckResult) -> tuple[int, bool]:
    """The worst come first, and a cause before what follows from it."""
    return _worst_first(checked), checked.follows is not None


def _columns(results: list[Result]) -> list[str]:
    """Every check, placed by its worst verdict, so that a failure is never off to the side."""
    check_results = (checked for result in results for checked in result.checks)
    return list(dict.fromkeys(checked.check for checked in sorted(check_results, key=_check_order)))


def _never_judged(results: list[Result]) -> list[CheckResult]:
    """One skip for each check that no case judged: if there is one, that of a scenario that is there for the check."""
    check_results = [checked for result in results for checked in result.checks]
    judged = {checked.check for checked in check_results if checked.verdict is not Verdict.SKIP}
    skips: dict[str, CheckResult] = {}
    for checked in [*untested_promises(results), *check_results]:
        if checked.check not in judged:
            skips.setdefault(checked.check, checked)
    return list(skips.values())


def _page_cases(summary: Summary) -> list[_PageCase]:
    """The worst come first. Of cases with one label, the first gets the anchor with no number."""
    cases: dict[str, _PageCase] = {}
    for result, timeline in sorted(summary.ordered_cases, key=lambda case: _worst_first(case.result)):
        anchor = "-".join(f"{result.scenario} {result.io} {result.agent}".split())
        if anchor in cases:
            anchor = f"{anchor}-{len(cases)}"
        cases[anchor] = _PageCase(anchor, result, timeline)
    return list(cases.values())


def as_html(summary: Summary) -> bytes:
    cases = _page_cases(summary)
    style = (_HERE.parent / "theme.css").read_text("utf-8") + (_HERE / "page.css").read_text("utf-8")
    script = (_HERE.parent / "buttons.js").read_text("utf-8") + (_HERE / "page.js").read_text("utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, finalize=_inert_lines, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string((_HERE / "page.html").read_text("utf-8")).render(
        summary=summary,
        cases=cases,
        checks=_columns([case.result for case in cases]),
        never_judged=_never_judged(summary.ordered),
        skipped_cases=[case for case in cases if case.result.verdict is Verdict.SKIP],
        elapsed=elapsed,
        terms_for=terms_for,
        terms_used=terms_used,
        count_of=count_of,
        roots=new_roots(summary.ordered),
        case_named={CaseName.of(case.result): case for case in reversed(cases)},
        counts=text.counts(summary),
        remarks=text.remarks(summary),
        overall={0: "pass", EXIT_FINDINGS: "fail"}.get(summary.exit_code, "unknown"),
        badges=_BADGES,
        lanes=get_args(Lane),
        word=text.word_for,
        tag=text.tag,
        explain_command=explain_command,
        what_happens_at=text.WHAT_HAPPENS_AT,
        Verdict=Verdict,
        style=Markup(style),
        script=Markup(script),
        policy=_POLICY.format(style=_allowed(style), script=_allowed(script)),
    )
    return page.encode()
