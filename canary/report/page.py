"""The HTML report: one file that needs nothing else, and in which all text from agents stays text."""

import base64
import hashlib
from pathlib import Path
from typing import NamedTuple, get_args

import jinja2
from markupsafe import Markup

from canary.model.finding import Finding, Result, Verdict
from canary.model.plain import inert
from canary.model.timeline import Lane, Timeline
from canary.report import text
from canary.report.summary import Summary

_HERE = Path(__file__).parent
_POLICY = "default-src 'none'; style-src {style}; script-src {script}; img-src data:; base-uri 'none'"
_LOOKS = {
    "fail": ("✕", "bad"),
    "unknown": ("?", "warn"),
    "known": ("k", "warn"),
    "pass": ("✓", "good"),
    "skip": ("·", ""),
}


class _Case(NamedTuple):
    anchor: str
    result: Result
    timeline: Timeline | None

    @property
    def word(self) -> str:
        return "known" if self.result.verdict.red and not self.result.is_new else self.result.verdict.value

    @property
    def findings(self) -> dict[str, Finding]:
        return {finding.check: finding for finding in self.result.checks}


def _word(finding: Finding) -> str:
    return "known" if finding.known else finding.verdict.value


def _inert_lines(value: object) -> object:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return "\n".join(map(inert, str(value).split("\n"))) if is_text else value


def _allowed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def as_html(summary: Summary) -> bytes:
    cases = [_Case("", result, summary.timelines.get(id(result))) for result in summary.ordered]
    cases.sort(key=lambda case: list(_LOOKS).index(case.word))
    anchors: dict[int, str] = {}
    taken: set[str] = set()
    for result in (case.result for case in cases):
        anchor = "-".join(f"{result.scenario} {result.io} {result.agent}".split())
        anchors[id(result)] = anchor if anchor not in taken else f"{anchor}-{len(taken)}"
        taken.add(anchors[id(result)])
    style = (_HERE.parent / "theme.css").read_text("utf-8") + (_HERE / "page.css").read_text("utf-8")
    script = (_HERE / "page.js").read_text("utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, finalize=_inert_lines, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string((_HERE / "page.html").read_text("utf-8")).render(
        summary=summary,
        cases=[case._replace(anchor=anchors[id(case.result)]) for case in cases],
        checks=list(dict.fromkeys(finding.check for case in cases for finding in case.result.checks)),
        defects=[(seen[0][1], [(r, anchors[id(r)]) for r, _ in seen]) for seen in text.by_kind(summary)],
        counts=text.counts(summary),
        remarks=text.remarks(summary),
        overall={0: "pass", 1: "fail"}.get(summary.exit_code, "unknown"),
        looks=_LOOKS,
        lanes=get_args(Lane),
        word=_word,
        Verdict=Verdict,
        style=Markup(style),
        script=Markup(script),
        policy=_POLICY.format(style=_allowed(style), script=_allowed(script)),
    )
    return page.encode()
