"""The JSON and JUnit reports, and the writing of every report's file."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from xml.etree import ElementTree

import msgspec

from canary.errors import InputError
from canary.findings.box import Box
from canary.findings.finding import findings_in
from canary.findings.result import Result, Verdict, rank
from canary.report import whole_file
from canary.report.sarif import as_sarif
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
        "findings": findings_in(summary.ordered),
        "results": summary.ordered,
        "unjudged": summary.unjudged,
        "mended": summary.mended,
        "variations": summary.tried,
    }


def json_of(report: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(report), indent=2) + b"\n"


def as_junit(summary: Summary) -> bytes:
    suite = ElementTree.Element("testsuite", name=inert(summary.harness))
    for result in summary.ordered:
        _add_test(suite, result.label, _outcome_of(result), result.seconds)
    for case in summary.unjudged:
        _add_test(suite, f"{case.scenario} [{case.io}]", _outcome("error", explain_unjudged(case), case.message))
    interruption = "the run was interrupted" if summary.interrupted else None
    if problem := summary.bad_input or summary.cut_short or interruption:
        # Or a report of half the cases would look green.
        _add_test(suite, "the whole run", _outcome("error", [], problem))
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


def _add_test(suite: ElementTree.Element, name: str, outcome: ElementTree.Element, seconds: float = 0) -> None:
    classname = f"canary.{suite.attrib['name']}"
    test = ElementTree.SubElement(suite, "testcase", classname=classname, name=inert(name), time=f"{seconds:.3f}")
    test.append(outcome)


def _outcome_of(result: Result) -> ElementTree.Element:
    if result.fails_gate:
        failure = _outcome("failure", explain(result), _message(result))
        failure.set("type", _failure_type(result))
        return failure
    if result.verdict.red:
        return _outcome("skipped", explain(result), _message(result))
    verdicts = [f"{one.check}: {one.verdict}: {one.message}" for one in result.checks]
    if result.verdict is Verdict.SKIP:
        return _outcome("skipped", verdicts, result.skip_reason or "")
    return _outcome("system-out", verdicts)


def _outcome(tag: str, lines: list[str], message: str | None = None) -> ElementTree.Element:
    outcome = ElementTree.Element(tag, {} if message is None else {"message": inert(message)})
    outcome.text = "\n".join(map(inert, lines))
    return outcome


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
    return "; ".join(one_line(checked, violation) for checked, violation in result.to_tell)


def _failure_type(result: Result) -> str:
    """The most severe code that fails the gate, by which a CI server can group its failures."""
    failing = [violation for _, violation in result.to_tell if violation.fails_gate]
    return inert(min(failing, key=lambda violation: rank(violation.severity)).code)


def write_reports(summary: Summary, paths: Mapping[str, Path | None]) -> list[str]:
    """Returns what went wrong, as `write_each` does."""
    contents = {}
    if path := paths.get("json"):
        contents[path] = json_of(as_table(summary))
    if path := paths.get("junit"):
        contents[path] = as_junit(summary)
    if path := paths.get("sarif"):
        contents[path] = json_of(as_sarif(summary))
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
    with _writing(path):
        whole_file.write(path, data)


def update(path: Path, new_content: Callable[[], bytes]) -> None:
    """For content that is made from the file's old one. Another run that does so at the same time waits."""
    folder = path.resolve().parent
    with _writing(path):
        folder.mkdir(parents=True, exist_ok=True)
        with whole_file.locked(folder):
            whole_file.write(path, new_content())


def clear(path: Path) -> None:
    """Before a run: finds out whether the report can be written, and leaves no stale one if we die."""
    with _writing(path):
        whole_file.clear(path)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}. Choose another path.") from None
