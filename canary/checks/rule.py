"""What a check is made of: rules, and the judgements that it yields. A check imports all of it from here."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from canary.checks.evidence import Evidence, in_time_order
from canary.checks.run import Run
from canary.findings.result import ALSO, CheckResult, Severity, Verdict, Violation, worst
from canary.history import Duty
from canary.history.timeline import Highlights

_EVIDENCE_MAX = 16
_MESSAGES_MAX = 3


class Judgement(NamedTuple):
    """What one rule says of one thing, such as a task or a call."""

    verdict: Verdict
    message: str
    evidence: tuple[Evidence, ...] = ()
    rule: "Rule | None" = None
    fix: str | None = None  # In place of the rule's own.
    highlights: Highlights | None = None
    needs: str | None = None


Judgements = Iterator[Judgement]


class Rule(NamedTuple):
    """A way to go wrong. Its `code` is public, and never changes. One with no severity makes its check `unknown`."""

    code: str
    severity: Severity | None
    meaning: str
    fix: str

    def broken(
        self,
        message: str,
        evidence: Iterable[Evidence] = (),
        fix: str | None = None,
        highlights: Highlights | None = None,
    ) -> Judgement:
        verdict = Verdict.FAIL if self.severity else Verdict.UNKNOWN
        return Judgement(verdict, message, tuple(evidence), self, fix, highlights)


def passed(what_was_examined: str, evidence: Iterable[Evidence] = ()) -> Judgement:
    return Judgement(Verdict.PASS, what_was_examined, tuple(evidence))


def skipped(reason: str, needs: str | None = None) -> Judgement:
    """`needs` is the key of the profile with which it could have been judged."""
    return Judgement(Verdict.SKIP, reason, needs=needs)


NO_EVIDENCE = Rule(
    "no-evidence",
    None,
    "The evidence that a check needs could not be had.",
    "Read the message. A slow harness may need a higher grace_s in its profile.",
)
PROFILE_MISREADS = Rule(
    "profile-misreads-harness",
    None,
    "A pattern of the profile does not fit what the harness prints, so what depends on it was not judged.",
    "Correct that key of the profile.",
)


Judge = Callable[[Run], Judgements]


class Check(NamedTuple):
    """It fails if it yields one broken rule, and passes only if it yields a pass: silence is a skip."""

    judge: Judge
    promise: str
    when_silent: str = "there was nothing to examine"
    live: bool = False  # It needs evidence from a hold, so the hold waits for it.
    needs_a_call: bool = True  # It skips where no agent ran.
    duties: tuple[Duty, ...] = (Duty.SHOW,)  # It skips where the harness is excused from one of these.

    @property
    def name(self) -> str:
        return self.judge.__name__.replace("_", "-")

    @property
    def rules(self) -> list[Rule]:
        """Those with a severity at the top of its module, and of the modules inside that."""
        names = self.judge.__globals__
        inner = [one for one in names.values() if inspect.ismodule(one) and one.__package__ == names["__name__"]]
        values = (value for table in (names, *map(vars, inner)) for value in table.values())
        return [value for value in values if isinstance(value, Rule) and value.severity]

    def result(self, judgements: list[Judgement]) -> CheckResult:
        by_rule: dict[Rule, list[Judgement]] = {}
        for judgement in judgements:
            if judgement.rule:
                by_rule.setdefault(judgement.rule, []).append(judgement)
        if by_rule:
            return CheckResult.of(self.name, self.promise, [_violation(rule, same) for rule, same in by_rule.items()])
        verdict = worst(judgement.verdict for judgement in judgements)
        chosen = [judgement for judgement in judgements if judgement.verdict is verdict]
        messages = list(dict.fromkeys(judgement.message for judgement in chosen))
        evidence = [entry for judgement in chosen for entry in judgement.evidence]
        return CheckResult(
            check=self.name,
            verdict=verdict,
            message="; ".join(_first_few(messages)) or self.when_silent,
            promise=self.promise,
            evidence=[str(entry) for entry in evidence[:_EVIDENCE_MAX]],
            needs=next((judgement.needs for judgement in chosen if judgement.needs), None),
        )


def check(promise: str, **options: Any) -> Callable[[Judge], Check]:
    """Makes a check of the function that applies its rules, under that function's name. `options` are its fields."""
    return lambda judge: Check(judge, promise, **options)


def _violation(rule: Rule, judgements: list[Judgement]) -> Violation:
    """The first that broke the rule speaks for it. The others are named below its evidence."""
    first = judgements[0]
    others = [message for message in dict.fromkeys(one.message for one in judgements) if message != first.message]
    evidence = [str(entry) for entry in in_time_order(first.evidence[:_EVIDENCE_MAX])]
    return Violation(
        code=rule.code,
        severity=rule.severity,
        meaning=rule.meaning,
        message=first.message,
        evidence=evidence + [ALSO + message for message in _first_few(others)],
        next_actions=list(dict.fromkeys(judgement.fix or rule.fix for judgement in judgements)),
    )


def _first_few(messages: list[str]) -> list[str]:
    if len(messages) <= _MESSAGES_MAX:
        return messages
    return [*messages[:_MESSAGES_MAX], f"and {len(messages) - _MESSAGES_MAX} more"]
