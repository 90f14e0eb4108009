"""One defect often fails several checks. This says which of a case's findings only follow from another."""

from msgspec.structs import replace

from canary.checks.verdict import FAILED_RUN_CALLED_OK
from canary.model.finding import Finding, Verdict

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
    "finishes": (
        *("failure-shown", "failure-live", "failure-block", "transcript-live", "transcript-kept", "journal-superset"),
        *("journal-sound", "exit-honest", "verdict-honest", "stall-noticed", "no-orphans", "crash-safe"),
        *("usage-exact", "text-stays-text", "api-agrees", "tools-listed"),
    ),
    "failure-shown": ("failure-live", "failure-block"),
    "failure-live": ("failure-block",),
    "failure-block": ("api-agrees",),
    "journal-superset": ("journal-sound", "api-agrees", "crash-safe"),
    "transcript-live": ("transcript-kept",),
    "usage-exact": ("api-agrees",),
}


def with_consequences_marked(findings: list[Finding]) -> list[Finding]:
    by_check = {finding.check: finding for finding in findings}
    follows: dict[str, str] = {}
    for cause in _EXPLAINS:
        # A consequence explains nothing itself, and what explains something is no consequence.
        if by_check[cause].verdict is not Verdict.FAIL or cause in follows:
            continue
        for effect in _explained_by(by_check[cause]):
            if by_check[effect].verdict.red and effect not in follows.values():
                follows.setdefault(effect, cause)
    return [replace(finding, follows=follows.get(finding.check)) for finding in findings]


def _explained_by(finding: Finding) -> tuple[str, ...]:
    # An engine whose closing words are wrong may well know which task failed.
    if finding.codes == [FAILED_RUN_CALLED_OK.code]:
        return ("exit-honest",)
    return _EXPLAINS[finding.check]
