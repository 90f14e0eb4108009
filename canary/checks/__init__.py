"""The checks: each gives its verdict on a history. They open no file, read no clock and know no harness."""

import importlib
import pkgutil
from typing import NamedTuple

from msgspec.structs import replace

from canary.checks import rules
from canary.checks.rule import NO_EVIDENCE, Check, Judgement, by_defect, skipped
from canary.checks.rules.scenario_holds import overruled
from canary.checks.run import Run
from canary.findings.folding import BrokenRule, causes_in
from canary.findings.place import Clue
from canary.findings.result import CheckResult, Defect, Verdict
from canary.history import History
from canary.history.timeline import Highlights

# Reports list these first, and any other check after them.
_ORDER = """
    failure-shown failure-live failure-block transcript-live journal-superset exit-honest finishes transcript-kept
    journal-sound verdict-honest stall-noticed no-orphans crash-safe workspace-kept usage-exact secrets-kept
    text-stays-text api-agrees tools-listed order-followed work-kept policy-kept retries-paced
    steps-honest flags-kept progress-live scenario-holds
"""


def _all_checks() -> dict[str, Check]:
    names = [module.name for module in pkgutil.iter_modules(rules.__path__)]
    checks: list[Check] = [getattr(importlib.import_module(f"{rules.__name__}.{name}"), name) for name in names]
    found = {check.name: check for check in checks}
    return {name: found[name] for name in _ORDER.split()} | found


CHECKS = _all_checks()


class Assessment(NamedTuple):
    check_results: list[CheckResult]
    highlights: Highlights
    clues: dict[Defect, Clue]


def assess(history: History) -> Assessment:
    if not history.seen.last_snapshot or not history.can_be_judged:
        nothing = NO_EVIDENCE.broken("the history holds no finished run")
        return Assessment([check.result([nothing]) for check in CHECKS.values()], Highlights(), {})
    run = Run(history)
    judgements = {name: _judgements(check, run) for name, check in CHECKS.items()}
    broken = [one for of_check in judgements.values() for one in of_check if one.rule]
    causes = causes_in([_for_folding(one) for one in broken])
    check_results = [check.result(judgements[name], causes) for name, check in CHECKS.items()]
    clues = {
        defect: _clue(run, check, same[0])
        for name, check in CHECKS.items()
        for defect, same in by_defect(judgements[name]).items()
    }
    return Assessment([_with_its_cause(one, check_results) for one in check_results], _all_highlights(broken), clues)


def judge(history: History) -> list[CheckResult]:
    return assess(history).check_results


def evidence_is_in(history: History) -> bool:
    """Whether a hold may end: with the snapshot that it has, no live check would fail."""
    run, script = Run(history), history.script
    is_asserted = any(hold.task_id == script.asserted_hold for hold in history.holds)
    if is_asserted and any(one.at == "hold" and one.may_come_undone for one in script.assertions):
        return False
    judgements = (one for check in CHECKS.values() if check.live for one in _judgements(check, run))
    return all(one.verdict is not Verdict.FAIL for one in judgements)


def _judgements(check: Check, run: Run) -> list[Judgement]:
    if not run.history.task_calls and check.needs_a_call:
        return [skipped("no agent ran")]
    if run.given.left_out and check.needs_the_whole_command:
        return [skipped("words were left out of its command, so it need not do its work")]
    for duty in check.duties:
        if excuse := run.excuse(duty):
            return [skipped(f"the scenario acts on the harness ({excuse.kind}), so this is not asked of it")]
    gives_way = {rule.code for rule in overruled(run)}
    overruled_skip = skipped("the scenario asserts this itself")
    return [overruled_skip if one.rule and one.rule.code in gives_way else one for one in check.judge(run)]


def _for_folding(judgement: Judgement) -> BrokenRule:
    rule = judgement.rule
    assert rule
    return BrokenRule(rule.defect, rule.severity, judgement.about, rule.spoils, rule.rests_on)


def _with_its_cause(checked: CheckResult, check_results: list[CheckResult]) -> CheckResult:
    if not checked.violations or not all(violation.follows for violation in checked.violations):
        return checked
    cause = checked.violations[0].follows
    other = next(other for other in check_results if any(one.defect == cause for one in other.violations))
    return replace(checked, follows=other.check)


def _clue(run: Run, check: Check, judgement: Judgement) -> Clue:
    assert judgement.rule
    clue = Clue(frames=judgement.frames, is_about_the_call=check.is_about_the_call and judgement.rule.is_about_the_call)
    if step := next((one for one in run.failed_steps if one.subject in judgement.about and one.kind != "role"), None):
        clue = replace(clue, step=tuple(step.name.split()))
    if line := judgement.line:
        return replace(clue, printed=line.text, own_words=run.told.own.of(line).shape.words)
    return clue


def _all_highlights(judgements: list[Judgement]) -> Highlights:
    whole = Highlights([], [], [], [])
    for part in filter(None, (judgement.highlights for judgement in judgements)):
        whole.late.extend(part.late)
        whole.untrue.extend(part.untrue)
        whole.unrecorded_during_hold.extend(part.unrecorded_during_hold)
        whole.unrecorded_at_end.extend(part.unrecorded_at_end)
    return whole
