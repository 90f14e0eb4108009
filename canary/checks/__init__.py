"""The checks: each turns a history into a finding. They open no file, read no clock and know no engine.

A check's module starts with its rules, each with its code and severity. Then comes the function that applies them,
and then one small function for each. `rule.py` says how their judgements become one finding.
"""

from typing import NamedTuple

from canary.checks.api import API_AGREES
from canary.checks.assertions import SCENARIO_HOLDS, overruled
from canary.checks.block import FAILURE_BLOCK
from canary.checks.cause import FAILURE_LIVE, FAILURE_SHOWN
from canary.checks.consequences import with_consequences_marked
from canary.checks.crash import CRASH_SAFE
from canary.checks.ending import FINISHES
from canary.checks.exit_code import EXIT_HONEST
from canary.checks.journal import JOURNAL_SUPERSET
from canary.checks.order import ORDER_FOLLOWED
from canary.checks.orphans import NO_ORPHANS
from canary.checks.policy import POLICY_KEPT
from canary.checks.rule import NO_EVIDENCE, Check, Judgement, skipped
from canary.checks.run import Run
from canary.checks.secrets import SECRETS_KEPT
from canary.checks.soundness import JOURNAL_SOUND
from canary.checks.stall import STALL_NOTICED
from canary.checks.text import TEXT_STAYS_TEXT
from canary.checks.tools import TOOLS_LISTED
from canary.checks.transcript import TRANSCRIPT_KEPT, TRANSCRIPT_LIVE
from canary.checks.usage import USAGE_EXACT
from canary.checks.verdict import VERDICT_HONEST
from canary.checks.work import WORK_KEPT, WORKSPACE_KEPT
from canary.model.finding import Finding, Verdict
from canary.model.history import History
from canary.model.timeline import Highlights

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
    findings: list[Finding]
    highlights: Highlights


def assess(history: History) -> Assessment:
    if not history.last_snapshot or not history.can_be_judged:
        nothing = NO_EVIDENCE.broken("the history holds no finished run")
        return Assessment([check.finding([nothing]) for check in CHECKS.values()], Highlights())
    run = Run(history)
    judgements = {name: _judgements(check, run) for name, check in CHECKS.items()}
    findings = [check.finding(judgements[name]) for name, check in CHECKS.items()]
    highlights = _all_highlights([one for of_check in judgements.values() for one in of_check])
    return Assessment(with_consequences_marked(findings), highlights)


def judge(history: History) -> list[Finding]:
    return assess(history).findings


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
        return [skipped("the scenario closed the engine's stdout")]
    gives_way = overruled(run)
    return [skipped("the scenario asserts this itself") if one.rule in gives_way else one for one in check.judge(run)]


def _all_highlights(judgements: list[Judgement]) -> Highlights:
    whole = Highlights([], [], [])
    for part in filter(None, (judgement.highlights for judgement in judgements)):
        whole.late.extend(part.late)
        whole.unrecorded_during_hold.extend(part.unrecorded_during_hold)
        whole.unrecorded_at_end.extend(part.unrecorded_at_end)
    return whole
