"""The words of `canary repro`: what is about to be repeated, and whether the same check failed."""

from canary.model.bundle import BundleRecord
from canary.model.finding import Result
from canary.model.plain import inert
from canary.report import text


def opening(record: BundleRecord, versions: dict[str, str], engine: str | None, judge_only: bool) -> list[str]:
    """`versions` are those of this machine. Each that differs from the bundle's gets a line."""
    verb = "Judging the history of" if judge_only else "Running"
    lines = [f"{verb} {record.result.label} on {engine or record.result.engine}"]
    for name, old in record.versions.items():
        if versions.get(name, old) != old:
            lines.append(f"  {name} was {old}, and is {versions[name]}")
    return [inert(line) for line in lines]


def profile_is_gone(record: BundleRecord) -> str:
    return inert(f"  {record.case.profile.path} is not here, so profile_dir is the current folder")


def closing(before: Result, now: Result, failed_again: list[str], judge_only: bool) -> list[str]:
    if failed_again:
        last = f"{'Judged the same' if judge_only else 'Reproduced'}: {', '.join(failed_again)} failed again."
    elif now.verdict.red:
        last = f"Not the same: it was {_defects(before)}, and now it is {_defects(now)}."
    else:
        last = f"{'Judged otherwise' if judge_only else 'Not reproduced'}: {_defects(before)} passed."
    explanation = text.explain(now) if now.verdict.red else []
    return [*explanation, inert(last)]


def _defects(result: Result) -> str:
    return ", ".join(finding.check for finding in result.defects)
