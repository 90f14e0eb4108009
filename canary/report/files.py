"""The JSON and JUnit reports."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from canary.model.errors import InputError
from canary.model.finding import Verdict
from canary.model.plain import inert
from canary.report.summary import Summary
from canary.report.text import explain, explain_unjudged


def as_table(summary: Summary) -> dict[str, object]:
    return {
        "version": 1,
        "engine": summary.engine,
        "isolated": summary.isolated,
        "interrupted": summary.interrupted,
        "cut_short": summary.cut_short,
        "results": summary.ordered,
        "unjudged": summary.unjudged,
        "mended": summary.mended,
    }


def json_of(report: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(report), indent=2) + b"\n"


def as_junit(summary: Summary) -> bytes:
    suite = ElementTree.Element("testsuite", name=inert(summary.engine))

    def add(name: str, seconds: float, kind: str | None, message: str, lines: list[str]) -> None:
        names = {"classname": inert(f"canary.{summary.engine}"), "name": inert(name), "time": f"{seconds:.3f}"}
        case = ElementTree.SubElement(suite, "testcase", names)
        detail = ElementTree.SubElement(case, kind or "system-out", {"message": inert(message)} if kind else {})
        detail.text = "\n".join(map(inert, lines))

    for result in summary.ordered:
        told = [f"{finding.check}: {finding.verdict}: {finding.message}" for finding in result.checks]
        if result.verdict.red:
            message = "; ".join(f"{finding.check}: {finding.message}" for finding in result.defects)
            add(result.label, result.seconds, "failure" if result.is_new else "skipped", message, explain(result))
        else:
            add(result.label, result.seconds, "skipped" if result.verdict is Verdict.SKIP else None, told[0], told)
    for case in summary.unjudged:
        add(f"{case.scenario} [{case.io}]", 0, "error", case.message, explain_unjudged(case))
    interruption = "the run was interrupted" if summary.interrupted else None
    if problem := summary.bad_input or summary.cut_short or interruption:
        add("the whole run", 0, "error", problem, [])  # Or a report of half the cases would look green.
    suite.set("tests", str(len(suite)))
    suite.set("time", f"{sum(result.seconds for result in summary.results):.3f}")
    for attribute, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{kind}"))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"


def write_reports(summary: Summary, paths: Mapping[str, Path | None]) -> None:
    if path := paths.get("json"):
        write(path, json_of(as_table(summary)))
    if path := paths.get("junit"):
        write(path, as_junit(summary))
    if path := paths.get("html"):
        from canary.report.page import as_html

        write(path, as_html(summary))


def write(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}. Choose another path.") from None
