"""The SARIF report, with which GitHub shows findings on the lines of a pull request."""

import hashlib
from pathlib import Path
from urllib.parse import quote

from canary import __version__
from canary.findings.finding import Finding, Root, new_roots
from canary.findings.result import Severity
from canary.report import text
from canary.report.summary import Summary
from canary.text.plain import inert

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {Severity.HIGH: "error", Severity.MEDIUM: "warning", Severity.ADVICE: "note", None: "warning"}
_NOT_IN_A_REPOSITORY = {"node_modules", "site-packages"}

Table = dict[str, object]


def as_sarif(summary: Summary) -> Table:
    """One result for each finding that the baseline lacks."""
    roots, top = new_roots(summary.ordered), _top_of_checkout()
    profile = next((result.profile for result in summary.results if result.profile), None)
    rules = {root.finding.code: _rule(root.finding) for root in roots}
    run = {
        "tool": {"driver": {"name": "harness-canary", "version": __version__, "rules": list(rules.values())}},
        "automationDetails": {"id": f"harness-canary/{inert(summary.harness)}/"},
        "invocations": [{"executionSuccessful": summary.is_whole and summary.was_judged and not summary.unjudged}],
        "results": [_result(root, top, profile) for root in roots],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _top_of_checkout() -> Path:
    here = Path.cwd().resolve()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def _rule(finding: Finding) -> Table:
    return {
        "id": finding.code,
        "shortDescription": {"text": finding.meaning or finding.code},
        "help": {"text": f"For why it matters, and an example, run: {finding.explain}"},
        "defaultConfiguration": {"level": _LEVELS[finding.severity]},
    }


def _result(root: Root, top: Path, profile: str | None) -> Table:
    finding = root.finding
    lines = [finding.message, *finding.evidence, *text.place_lines(finding.place), f"Fix: {finding.fix}"]
    lines += [*text.consequence_lines(root.consequences), f"Repeat: {finding.repeat}"]
    # A crash's signature has a line's number, which any edit above that line would change.
    which = finding.place.source if finding.place and finding.place.kind == "raises" else finding.signature
    fingerprint = hashlib.sha256(f"{finding.code}\n{which}".encode(errors="replace")).hexdigest()
    return {
        "ruleId": finding.code,
        "level": _LEVELS[finding.severity],
        "message": {"text": "\n".join(_as_plain_text(line) for line in lines)},
        "locations": _locations(finding, top, profile),
        "partialFingerprints": {"harnessCanaryDefect/v1": fingerprint},
    }


def _as_plain_text(line: str) -> str:
    """In a message, brackets make a link and braces a placeholder."""
    escaped = inert(line).replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")
    return escaped.replace("{", "{{").replace("}", "}}")


def _locations(finding: Finding, top: Path, profile: str | None) -> list[Table]:
    """GitHub shows only a file of the repository, and refuses a result with no location. The profile stands in."""
    place = finding.place
    if place and Path(place.path).is_relative_to(top) and _NOT_IN_A_REPOSITORY.isdisjoint(Path(place.path).parts):
        return [_location(Path(place.path), place.location.line, top)]
    if profile:
        return [_location(Path(profile).resolve(), 1, top)]
    return [_location(Path(place.path), place.location.line, top)] if place else []


def _location(path: Path, line: int, top: Path) -> Table:
    uri = quote(path.relative_to(top).as_posix()) if path.is_relative_to(top) else path.as_uri()
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}
