"""The JSON and JUnit reports."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from canary.errors import InputError
from canary.findings.box import Box
from canary.findings.finding import by_code
from canary.findings.result import Result, Verdict, rank
from canary.report import whole_file
from canary.report.summary import Summary
from canary.report.text import enforcement, explain, explain_unjudged, one_line
from canary.text.plain import inert


def as_table(summary: Summary) -> dict[str, object]:
    return {
        "version": 1,
        "engine": summary.harness,
        "isolated": summary.isolated,
        "enforced": summary.enforced,
        "interrupted": summary.interrupted,
        "cut_short": summary.cut_short,
        "fail_on": summary.fail_on,
        "findings": by_code(summary.ordered),
        "results": summary.ordered,
        "unjudged": summary.unjudged,
        "mended": summary.mended,
    }


def json_of(report: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(report), indent=2) + b"\n"


def as_junit(summary: Summary) -> bytes:
    suite = ElementTree.Element("testsuite", name=inert(summary.harness))

    def add(name: str, seconds: float, kind: str | None, message: str, lines: list[str]) -> ElementTree.Element:
        names = {"classname": inert(f"canary.{summary.harness}"), "name": inert(name), "time": f"{seconds:.3f}"}
        case = ElementTree.SubElement(suite, "testcase", names)
        detail = ElementTree.SubElement(case, kind or "system-out", {"message": inert(message)} if kind else {})
        detail.text = "\n".join(map(inert, lines))
        return detail

    for result in summary.ordered:
        told = [
            f"{check_result.check}: {check_result.verdict}: {check_result.message}" for check_result in result.checks
        ]
        if result.fails_gate:
            failure = add(result.label, result.seconds, "failure", _message(result), explain(result))
            failure.set("type", _failure_type(result))
        elif result.verdict.red:
            add(result.label, result.seconds, "skipped", _message(result), explain(result))
        elif result.verdict is Verdict.SKIP:
            add(result.label, result.seconds, "skipped", result.skip_reason or "", told)
        else:
            add(result.label, result.seconds, None, "", told)
    for case in summary.unjudged:
        add(f"{case.scenario} [{case.io}]", 0, "error", case.message, explain_unjudged(case))
    interruption = "the run was interrupted" if summary.interrupted else None
    if problem := summary.bad_input or summary.cut_short or interruption:
        add("the whole run", 0, "error", problem, [])  # Or a report of half the cases would look green.
    _number_namesakes(suite)
    suite.set("tests", str(len(suite)))
    suite.set("time", f"{sum(result.seconds for result in summary.results):.3f}")
    for attribute, kind in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{kind}"))))
    if summary.enforced:
        _say_what_was_enforced(suite, summary.enforced)
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document + b"\n"


def _number_namesakes(suite: ElementTree.Element) -> None:
    """A CI server shows only one test of a name. Cases still share one if the harness called one agent in both."""
    seen: Counter[str] = Counter()
    for case in suite:
        name = case.attrib["name"]
        seen[name] += 1
        if seen[name] > 1:
            case.set("name", f"{name} ({seen[name]})")


def _say_what_was_enforced(suite: ElementTree.Element, box: Box) -> None:
    properties = ElementTree.Element("properties")
    held = {"isolated": box.network, "enforced.processes": box.processes, "enforced.files": box.files}
    for name, holds in held.items():
        ElementTree.SubElement(properties, "property", name=name, value=str(holds).lower())
    suite.insert(0, properties)
    ElementTree.SubElement(suite, "system-out" if box.network else "system-err").text = enforcement(box)


def _message(result: Result) -> str:
    return "; ".join(
        one_line(check_result, violation) for check_result in result.to_tell for violation in check_result.broken
    )


def _failure_type(result: Result) -> str:
    """The most severe code that fails the gate, by which a CI server can group its failures."""
    failing = [
        violation for check_result in result.to_tell for violation in check_result.broken if violation.fails_gate
    ]
    return inert(min(failing, key=lambda violation: rank(violation.severity)).code)


def write_reports(summary: Summary, paths: Mapping[str, Path | None]) -> list[str]:
    """Returns what went wrong, as `write_each` does."""
    contents = {}
    if path := paths.get("json"):
        contents[path] = json_of(as_table(summary))
    if path := paths.get("junit"):
        contents[path] = as_junit(summary)
    if path := paths.get("html"):
        from canary.report.page import as_html

        contents[path] = as_html(summary)
    return write_each(contents)


def write_each(contents: Mapping[Path, bytes]) -> list[str]:
    """Returns a message for each file that could not be written, which must not cost the others or the verdict."""
    problems = []
    for path, data in contents.items():
        try:
            write(path, data)
        except InputError as error:
            problems.append(str(error))
    return problems


def write(path: Path, data: bytes) -> None:
    """Whole or not at all: if the disk is full, the file stays as it was."""
    try:
        whole_file.write(path, data)
    except OSError as error:
        raise _cannot_write(path, error) from None


def update(path: Path, new_content: Callable[[], bytes]) -> None:
    """For content that is made from the file's old one. Another run that does so at the same time waits."""
    folder = path.resolve().parent
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with whole_file.locked(folder):
            whole_file.write(path, new_content())
    except OSError as error:
        raise _cannot_write(path, error) from None


def clear(path: Path) -> None:
    """Before a run: finds out whether the report can be written, and leaves no stale one if we die."""
    try:
        whole_file.clear(path)
    except OSError as error:
        raise _cannot_write(path, error) from None


def _cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(f"{path}: cannot write it: {error.strerror}. Choose another path.")
