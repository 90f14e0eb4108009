"""The checks: each turns a history into a finding. They open no file, read no clock and know no harness.

A check's module starts with its rules, each with its code and severity. Then comes the function that applies them,
and then one small function for each. `rule.py` says how their judgements become one finding.
"""

from typing import NamedTuple

from canary.checks.rule import NO_EVIDENCE, Check, Judgement, skipped
from canary.checks.rules.api_agrees import API_AGREES
from canary.checks.rules.crash_safe import CRASH_SAFE
from canary.checks.rules.exit_honest import EXIT_HONEST
from canary.checks.rules.failure_block import FAILURE_BLOCK
from canary.checks.rules.failure_shown import FAILURE_LIVE, FAILURE_SHOWN
from canary.checks.rules.finishes import FINISHES
from canary.checks.rules.journal_sound import JOURNAL_SOUND
from canary.checks.rules.journal_superset import JOURNAL_SUPERSET
from canary.checks.rules.no_orphans import NO_ORPHANS
from canary.checks.rules.order_followed import ORDER_FOLLOWED
from canary.checks.rules.policy_kept import POLICY_KEPT
from canary.checks.rules.scenario_holds import SCENARIO_HOLDS, overruled
from canary.checks.rules.secrets_kept import SECRETS_KEPT
from canary.checks.rules.stall_noticed import STALL_NOTICED
from canary.checks.rules.text_stays_text import TEXT_STAYS_TEXT
from canary.checks.rules.tools_listed import TOOLS_LISTED
from canary.checks.rules.transcript_live import TRANSCRIPT_KEPT, TRANSCRIPT_LIVE
from canary.checks.rules.usage_exact import USAGE_EXACT
from canary.checks.rules.verdict_honest import VERDICT_HONEST
from canary.checks.rules.work_kept import WORK_KEPT, WORKSPACE_KEPT
from canary.checks.run import Run
from canary.findings.consequences import with_consequences_marked
from canary.findings.result import CheckResult, Verdict
from canary.history.history import History
from canary.history.timeline import Highlights

_IN_REPORT_ORDER = (
    FAILURE_SHOWN,
    FAILURE_LIVE,
    FAILURE_BLOCK,
    TRANSCRIPT_LIVE,
    JOURNAL_SUPERSET,
    EXIT_HONEST,
    FINISHES,
    TRANSCRIPT_KEPT,
    JOURNAL_SOUND,
    VERDICT_HONEST,
    STALL_NOTICED,
    NO_ORPHANS,
    CRASH_SAFE,
    WORKSPACE_KEPT,
    USAGE_EXACT,
    SECRETS_KEPT,
    TEXT_STAYS_TEXT,
    API_AGREES,
    TOOLS_LISTED,
    ORDER_FOLLOWED,
    WORK_KEPT,
    POLICY_KEPT,
    SCENARIO_HOLDS,
)
CHECKS: dict[str, Check] = {check.name: check for check in _IN_REPORT_ORDER}
_NEED_NO_CALL = (FINISHES, SCENARIO_HOLDS)
_NEED_NO_SCREEN = (FINISHES, NO_ORPHANS, WORKSPACE_KEPT, WORK_KEPT, SCENARIO_HOLDS)


class Assessment(NamedTuple):
    check_results: list[CheckResult]
    highlights: Highlights


def assess(history: History) -> Assessment:
    if not history.last_snapshot or not history.can_be_judged:
        nothing = NO_EVIDENCE.broken("the history holds no finished run")
        return Assessment([check.check_result([nothing]) for check in CHECKS.values()], Highlights())
    run = Run(history)
    judgements = {name: _judgements(check, run) for name, check in CHECKS.items()}
    check_results = [check.check_result(judgements[name]) for name, check in CHECKS.items()]
    highlights = _all_highlights([one for of_check in judgements.values() for one in of_check])
    return Assessment(with_consequences_marked(check_results), highlights)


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
    if not run.history.task_calls and check not in _NEED_NO_CALL:
        return [skipped("no agent ran")]
    if run.history.script.stdout_closed and check not in _NEED_NO_SCREEN:
        return [skipped("the scenario closed the harness's stdout")]
    gives_way = overruled(run)
    return [skipped("the scenario asserts this itself") if one.rule in gives_way else one for one in check.judge(run)]


def _all_highlights(judgements: list[Judgement]) -> Highlights:
    whole = Highlights([], [], [])
    for part in filter(None, (judgement.highlights for judgement in judgements)):
        whole.late.extend(part.late)
        whole.unrecorded_during_hold.extend(part.unrecorded_during_hold)
        whole.unrecorded_at_end.extend(part.unrecorded_at_end)
    return whole
