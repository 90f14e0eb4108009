"""`canary repro`: a bundle's case once more, or only its saved history, and whether the same check fails."""

import tempfile
from pathlib import Path

import click
from msgspec.structs import replace

from canary.execution.bundle_writer import move, versions
from canary.execution.case_runner import CaseRunner
from canary.execution.replay import case_in, judge_again
from canary.model.bundle import load_history, load_record
from canary.model.case import Case
from canary.model.errors import EXIT_FINDINGS, CannotJudge
from canary.model.finding import Result, Verdict, worst
from canary.model.plain import inert
from canary.model.profile_loader import load_profile
from canary.report import text


def repro(folder: Path, engine: str | None, judge_only: bool, out: Path) -> int:
    folder = folder.parent if folder.is_file() else folder
    record = load_record(folder)
    then, now = record.result, versions()
    lines = [f"{'Judging the history of' if judge_only else 'Running'} {then.label} on {engine or then.engine}"]
    lines += [
        f"  {name} was {old}, and is {now[name]}" for name, old in record.versions.items() if now.get(name, old) != old
    ]
    click.echo("\n".join(map(inert, lines)))
    if judge_only:
        findings = judge_again(record.case, load_history(folder))
        result = replace(then, checks=findings, verdict=worst(f.verdict for f in findings), bundle=None)
    else:
        case = case_in(folder, record)
        if not engine and case.profile.path != record.case.profile.path and not case.profile.is_runplan:
            click.echo(inert(f"  {record.case.profile.path} is not here, so profile_dir is the current folder"))
        result = _run(replace(case, profile=load_profile(engine)) if engine else case, out, folder)
    verdicts = {finding.check: finding.verdict for finding in result.checks}
    same = [finding.check for finding in then.defects if verdicts.get(finding.check) is finding.verdict]
    unjudged = [finding.check for finding in then.defects if verdicts.get(finding.check, Verdict.SKIP) is Verdict.SKIP]
    was = ", ".join(finding.check for finding in then.defects)
    if same:
        closing = f"{'Judged the same' if judge_only else 'Reproduced'}: {', '.join(same)} failed again."
    elif result.verdict.red:
        closing = f"Not the same: it was {was}, and now it is {', '.join(f.check for f in result.defects)}."
    elif unjudged:
        why = next((finding.message for finding in result.checks if finding.check == unjudged[0]), "it did not run")
        raise CannotJudge(f"{unjudged[0]} was not judged this time: {why}")
    else:
        closing = f"{'Judged otherwise' if judge_only else 'Not reproduced'}: {was} passed."
    click.echo("\n".join([*(text.explain(result) if result.verdict.red else []), inert(closing)]))
    return EXIT_FINDINGS if result.verdict.red else 0


def _run(case: Case, out: Path, original: Path) -> Result:
    """The new bundle never replaces the one that we were given."""
    with tempfile.TemporaryDirectory() as scratch, CaseRunner(Path(scratch)) as runner:
        return move(runner.run(case).judged(), out, f"{original.resolve().name}-again")
