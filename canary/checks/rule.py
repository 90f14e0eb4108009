"""What a check is made of: rules, and the judgements that it yields. A check imports all of it from here."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from canary.checks.evidence import Evidence, in_time_order
from canary.checks.run import Run
from canary.findings.folding import Premise
from canary.findings.place import Frame
from canary.findings.result import CheckResult, Defect, Severity, Verdict, Violation, worst
from canary.history import Duty, Line
from canary.history.timeline import Highlights

_EVIDENCE_MAX = 16
_MESSAGES_MAX = 3


class Judgement(NamedTuple):
    """What one rule says of one thing, such as a task or a call."""

    verdict: Verdict
    message: str
    evidence: tuple[Evidence, ...] = ()
    rule: "Rule | None" = None
    about: frozenset[str] = frozenset()  # The ids of its subjects. With none, it is about the whole run.
    line: Line | None = None  # The harness's own, to which the finding should point in the source.
    frames: tuple[Frame, ...] | None = None  # Or else these, of a crash.
    highlights: Highlights | None = None
    needs: str | None = None


Judgements = Iterator[Judgement]


class Rule(NamedTuple):
    """A way to go wrong. Its `code` is public, and never changes. One with no severity makes its check `unknown`.

    Where it is broken, another rule that rests on a premise which this one spoils may be broken only for that reason.
    """

    code: str
    severity: Severity | None
    meaning: str
    fix: str
    spoils: Premise = Premise.NONE
    rests_on: Premise = Premise.NONE
    signature: str = ""
    is_about_the_call: bool = True  # With no better place, its finding points to where the agent is started.

    @property
    def defect(self) -> Defect:
        return Defect(self.code, self.signature)

    def variant(self, signature: str, fix: str, **premises: Any) -> "Rule":
        """The same code for another defect, which is a finding of its own."""
        return self._replace(signature=signature, fix=fix, **premises)

    def with_fix(self, fix: str) -> "Rule":
        """The same defect, where we know better what to do about it."""
        return self._replace(fix=fix)

    def broken(
        self, message: str, evidence: Iterable[Evidence] = (), about: Iterable[str | None] = (), **more: Any
    ) -> Judgement:
        """`more` are further fields of the judgement."""
        verdict = Verdict.FAIL if self.severity else Verdict.UNKNOWN
        return Judgement(verdict, message, tuple(evidence), self, frozenset(filter(None, about)), **more)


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
    rests_on=Premise.REACHES_ITS_END | Premise.KNOWS_OUTCOME,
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
    needs_the_whole_command: bool = True  # It skips where words were left out of that.
    is_about_the_call: bool = True  # As for a rule. If not, none of its rules is.
    duties: tuple[Duty, ...] = (Duty.SHOW,)  # It skips where the harness is excused from one of these.

    @property
    def name(self) -> str:
        return self.judge.__name__.replace("_", "-")

    @property
    def rules(self) -> list[Rule]:
        """Those with a severity at the top of its module, and of the modules inside that. Variants are left out."""
        names = self.judge.__globals__
        inner = [one for one in names.values() if inspect.ismodule(one) and one.__package__ == names["__name__"]]
        values = (value for table in (names, *map(vars, inner)) for value in table.values())
        rules = (value for value in values if isinstance(value, Rule) and value.severity and not value.signature)
        first_of_each: dict[str, Rule] = {}
        for rule in rules:
            first_of_each.setdefault(rule.code, rule)
        return list(first_of_each.values())

    def result(self, judgements: list[Judgement], causes: Mapping[Defect, Defect] | None = None) -> CheckResult:
        if broken := by_defect(judgements):
            violations = [_violation(same, (causes or {}).get(defect)) for defect, same in broken.items()]
            return CheckResult.of(self.name, self.promise, violations)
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


def by_defect(judgements: Iterable[Judgement]) -> dict[Defect, list[Judgement]]:
    """Those that break a rule."""
    broken: dict[Defect, list[Judgement]] = {}
    for judgement in judgements:
        if judgement.rule:
            broken.setdefault(judgement.rule.defect, []).append(judgement)
    return broken


def _violation(judgements: list[Judgement], cause: Defect | None) -> Violation:
    """The first that broke the rule speaks for it. The others are only named."""
    first, rule = judgements[0], judgements[0].rule
    assert rule
    others = [message for message in dict.fromkeys(one.message for one in judgements) if message != first.message]
    return Violation(
        code=rule.code,
        signature=rule.signature,
        severity=rule.severity,
        meaning=rule.meaning,
        message=first.message,
        evidence=[str(entry) for entry in in_time_order(dict.fromkeys(first.evidence[:_EVIDENCE_MAX]))],
        also=_first_few(others),
        next_actions=[rule.fix],
        follows=cause,
    )


def _first_few(messages: list[str]) -> list[str]:
    if len(messages) <= _MESSAGES_MAX:
        return messages
    return [*messages[:_MESSAGES_MAX], f"and {len(messages) - _MESSAGES_MAX} more"]
