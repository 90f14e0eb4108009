"""The words of `canary repro`: what is about to be repeated, and whether the same defect showed."""

from pathlib import Path

from canary.findings.result import Result, Severity
from canary.history.bundle import BundleRecord
from canary.history.project import Harness, ProjectState
from canary.report import text
from canary.spec import Profile
from canary.text.plain import inert


def opening(record: BundleRecord, versions: dict[str, str], harness: str | None, judge_only: bool) -> list[str]:
    """`versions` are those of this machine. Each that differs from the bundle's gets a line."""
    verb = "Judging the history of" if judge_only else "Running"
    lines = [f"{verb} {record.result.label} on {harness or record.result.harness}"]
    for name, old in record.versions.items():
        if versions.get(name, old) != old:
            lines.append(f"  {name} was {old}, and is {versions[name]}")
    if record.harness:
        lines += [f"  The bundle was made with {part}" for part in _parts(record.harness)]
    if record.project:
        lines.append(f"  The project was: {record.project}")
    return [inert(line) for line in lines]


def project_has_changed(now: ProjectState) -> str:
    return inert(f"  The project has changed, and is now: {now}")


def what_is_tested(profile: Profile, harness: Harness, here: Path) -> list[str]:
    lines = [f"  Testing {part}" for part in _parts(harness)]
    current = next((checkout for checkout in harness.checkouts if here.is_relative_to(checkout.path)), None)
    if not harness.checkouts:
        if not (profile.is_bundled or profile.is_runplan):
            lines.append(f"  profile_dir is {Path(profile.path).parent}, which is in no git checkout")
    elif current is None:
        lines.append("  That is not the current folder. To test another checkout of the harness, run this there.")
    elif harness.program and not Path(harness.program.path).is_relative_to(current.path):
        lines.append(f"  The command starts {harness.program.path}, which is not in the current checkout")
    return [inert(line) for line in lines]


def _parts(harness: Harness) -> list[str]:
    """A program inside a checkout needs no line of its own."""
    parts = [f"the checkout {checkout}" for checkout in harness.checkouts]
    program = harness.program
    if program and not any(Path(program.path).is_relative_to(checkout.path) for checkout in harness.checkouts):
        parts.append(f"the program {program}")
    return parts


def closing(
    before: Result, now: Result, failed_again: list[str], judge_only: bool, fail_on: Severity | None
) -> list[str]:
    if failed_again:
        last = f"{'Judged the same' if judge_only else 'Reproduced'}: {', '.join(failed_again)} failed again."
    elif now.verdict.red and _defects(before) == _defects(now):
        last = f"Not the same: it was {_codes(before)}, and now it is {_codes(now)}."
    elif now.verdict.red:
        last = f"Not the same: it was {_defects(before)}, and now it is {_defects(now)}."
    else:
        last = f"{'Judged otherwise' if judge_only else 'Not reproduced'}: {_defects(before)} passed."
    explanation = text.explain(now) if now.verdict.red else []
    if now.is_tolerated:
        explanation += text.tolerance(1, "red case", fail_on)
    return [*explanation, inert(last)]


def _codes(result: Result) -> str:
    return ", ".join(violation.code for checked in result.defects for violation in checked.violations)


def _defects(result: Result) -> str:
    return ", ".join(checked.check for checked in result.defects)
