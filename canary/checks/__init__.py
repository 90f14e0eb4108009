"""The checks: each turns a history into a finding. They open no file, read no clock and know no engine."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from canary.checks.api import api_agrees
from canary.checks.block import failure_block
from canary.checks.cause import failure_live, failure_shown
from canary.checks.common import in_time_order
from canary.checks.ending import exit_honest, finishes
from canary.checks.journal import journal_superset
from canary.checks.processes import no_orphans, stall_noticed, workspace_kept
from canary.checks.soundness import crash_safe, journal_sound
from canary.checks.text import secrets_kept, text_stays_text
from canary.checks.tools import tools_listed
from canary.checks.transcript import transcript_kept, transcript_live
from canary.checks.usage import usage_exact
from canary.checks.verdict import verdict_honest
from canary.model.finding import Finding, Verdict
from canary.model.history import History
from canary.model.truth import unchanging


class Check(NamedTuple):
    judge: Callable[[History], Finding]
    promise: str
    live: bool = False  # It needs evidence from a hold, so the hold waits for it.


CHECKS = {
    "failure-shown": Check(failure_shown, "Each failure's cause reaches the terminal."),
    "failure-live": Check(failure_live, "Each failure's cause is on screen while the run is still going.", True),
    "failure-block": Check(
        failure_block,
        "A blocked task gets one block, at once: class and cause, a log that exists, its true tail.",
        True,
    ),
    "transcript-live": Check(
        transcript_live, "What a failed or running agent has written can be fetched during the run.", True
    ),
    "journal-superset": Check(journal_superset, "Every printed line has its record, already during the run.", True),
    "exit-honest": Check(exit_honest, "The exit code is non-zero when a task is blocked, and zero when all went well."),
    "finishes": Check(finishes, "The engine neither hangs nor crashes, and makes the calls that the scenario needs."),
    "transcript-kept": Check(transcript_kept, "Every attempt's transcript survives retries, timeouts and crashes."),
    "journal-sound": Check(journal_sound, "The journal parses, has no gap, its ids correlate, and it tells the truth."),
    "verdict-honest": Check(
        verdict_honest, "No success is claimed for a failure, and no healthy agent is failed or killed."
    ),
    "stall-noticed": Check(
        stall_noticed, "A silent agent is announced once, and a hanging one is stopped at the limit."
    ),
    "no-orphans": Check(no_orphans, "No agent or child of one outlives the engine, or works on beside its retry."),
    "crash-safe": Check(crash_safe, "A killed engine loses nothing that it printed, reads as failed, and can go on."),
    "workspace-kept": Check(workspace_kept, "The user's own commit and uncommitted files survive the run."),
    "usage-exact": Check(usage_exact, "Tokens and cost are counted once, and absent usage is null."),
    "secrets-kept": Check(secrets_kept, "A key that an agent prints is absent from screen, journal, logs and API."),
    "text-stays-text": Check(text_stays_text, "An agent's markup and escapes are shown as text, and forge nothing."),
    "api-agrees": Check(api_agrees, "The API's states, classes and usage match journal, screen and stubs.", True),
    "tools-listed": Check(
        tools_listed, "The tools that an attempt had are recorded, and a dead MCP server is said at once.", True
    ),
}


# When the first check fails, failures of the others are its consequences. The earlier entry wins.
_EXPLAINS = {
    "stall-noticed": ("finishes", "failure-shown", "failure-block", "transcript-kept"),
    "crash-safe": ("journal-sound", "journal-superset", "finishes", "exit-honest", "api-agrees"),
    "secrets-kept": ("failure-block", "journal-superset"),
    "text-stays-text": ("verdict-honest", "journal-superset", "failure-block", "api-agrees"),
    "verdict-honest": (
        *("exit-honest", "finishes", "failure-shown", "failure-live", "failure-block"),
        *("journal-sound", "api-agrees", "transcript-kept"),
    ),
    "finishes": tuple(CHECKS.keys() - {"finishes", "workspace-kept", "secrets-kept"}),
    "failure-shown": ("failure-live", "failure-block"),
    "failure-live": ("failure-block",),
    "failure-block": ("api-agrees",),
    "journal-superset": ("journal-sound", "api-agrees", "crash-safe"),
    "transcript-live": ("transcript-kept",),
    "usage-exact": ("api-agrees",),
}


def judge(history: History) -> list[Finding]:
    complete = history.last_snapshot and history.task_calls
    nothing = Finding.unknown("the history holds no finished run")
    with unchanging(history):
        findings = {name: check.judge(history) if complete else nothing for name, check in CHECKS.items()}
    follows: dict[str, str] = {}
    for cause, effects in _EXPLAINS.items():
        if findings[cause].verdict is Verdict.FAIL and cause not in follows:
            roots, effects = set(follows.values()), findings[cause].explains or effects
            follows |= {e: cause for e in effects if findings[e].verdict.red and e not in {*follows, *roots}}
    return [
        msgspec.structs.replace(
            finding,
            check=name,
            promise=CHECKS[name].promise,
            evidence=in_time_order(finding.evidence) if finding.verdict.red else finding.evidence,
            follows=follows.get(name),
            explains=(),
        )
        for name, finding in findings.items()
    ]


def evidence_is_in(history: History) -> bool:
    """Whether a hold may end: with the look that it has, no live check would fail."""
    return all(check.judge(history).verdict is not Verdict.FAIL for check in CHECKS.values() if check.live)
