"""One defect often fails several checks. This says which of a case's failed checks only follow from another."""

from msgspec.structs import replace

from canary.findings.result import PROFILE_FAULT, CheckResult, Verdict, rank

# When the first check fails, failures of the others are its consequences. The earlier entry wins.
_EXPLAINS = {
    "stall-noticed": ("finishes", "failure-shown", "failure-block", "transcript-kept"),
    "crash-safe": ("journal-sound", "journal-superset", "finishes", "exit-honest", "api-agrees", "order-followed"),
    "secrets-kept": ("failure-block", "journal-superset"),
    "text-stays-text": ("verdict-honest", "journal-superset", "failure-block", "api-agrees"),
    "order-followed": ("verdict-honest", "exit-honest", "finishes", "failure-block", "journal-sound", "api-agrees"),
    "verdict-honest": (
        *("exit-honest", "finishes", "failure-shown", "failure-live", "failure-block"),
        *("journal-sound", "api-agrees", "transcript-kept", "work-kept", "order-followed", "policy-kept"),
    ),
    "finishes": (
        *("failure-shown", "failure-live", "failure-block", "transcript-live", "transcript-kept", "journal-superset"),
        *("journal-sound", "exit-honest", "verdict-honest", "stall-noticed", "no-orphans", "crash-safe"),
        *("usage-exact", "text-stays-text", "api-agrees", "tools-listed", "work-kept", "policy-kept"),
    ),
    "failure-shown": ("failure-live", "failure-block", "transcript-live", "transcript-kept"),
    "failure-live": ("failure-block",),
    "failure-block": ("api-agrees",),
    "journal-superset": ("journal-sound", "api-agrees", "crash-safe"),
    "transcript-live": ("transcript-kept",),
    "usage-exact": ("api-agrees",),
}
# These rules explain less than the others of their checks. A harness whose closing words are wrong, for one, may well
# know which task failed.
_EXPLAINS_ONLY = {
    "failed-run-called-ok": ("exit-honest",),
    "unfinished-run-called-complete": ("exit-honest", "finishes"),
    "box-ticked-for-failed-work": (),
    "failure-never-said": ("failure-shown", "failure-live", "failure-block"),
    "skipped-task-never-said": ("failure-block",),
    "timeout-never-said": ("failure-shown", "failure-live", "failure-block"),
    "limit-wording-unknown": (),
    "work-left-undone": ("exit-honest", "no-orphans", "failure-live", "failure-block", "transcript-live"),
    "stopped-at-first-failure": (),
    "prompt-cut": (),
    "done-task-run-again": (),
}
# What a harness says and kills as it crashes or goes astray follows from that, so with these `finishes` comes first.
_FIRST_CAUSES = ("harness-crashed", "interrupt-ignored", "earlier-run-ends-this-one")
# The second of each pair only compares two copies of what the first is about, so it is no graver, whatever its code.
_SAME_FACT = (
    ("failure-block", "api-agrees"),
    ("journal-superset", "api-agrees"),
    ("journal-superset", "journal-sound"),
    ("secrets-kept", "failure-block"),
)


def with_consequences_marked(check_results: list[CheckResult]) -> list[CheckResult]:
    by_check = {checked.check: checked for checked in check_results}
    follows: dict[str, str] = {}
    first = ["finishes"] if by_check["finishes"].code in _FIRST_CAUSES else []
    for cause in [*first, *_EXPLAINS]:
        # A consequence explains nothing itself, and what explains something is no consequence.
        if by_check[cause].verdict is not Verdict.FAIL or cause in follows:
            continue
        for effect in _explained_by(by_check[cause]):
            if _may_follow(by_check[effect], by_check[cause]) and effect not in follows.values():
                follows.setdefault(effect, cause)
    return [replace(checked, follows=follows.get(checked.check)) for checked in check_results]


def _may_follow(effect: CheckResult, cause: CheckResult) -> bool:
    """A lesser failure never hides a graver one, and none hides a fault of the profile."""
    if not effect.verdict.red or PROFILE_FAULT in effect.codes:
        return False
    return rank(effect.severity) >= rank(cause.severity) or (cause.check, effect.check) in _SAME_FACT


def _explained_by(checked: CheckResult) -> tuple[str, ...]:
    if all(code in _EXPLAINS_ONLY for code in checked.codes):
        return tuple(check for code in checked.codes for check in _EXPLAINS_ONLY[code])
    return _EXPLAINS[checked.check]
