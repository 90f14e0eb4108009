"""The agents that a harness calls for something other than the work: to plan it, review it, or sum it up."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from canary.findings.tried import Subject
from canary.history import Call, History, kind_of
from canary.reading.markers import approval_asked_for, is_an_approval
from canary.spec import Step, Task
from canary.spec.scenario import Role, When
from canary.text.plain import count_of
from canary.variations.step import PROVES
from canary.variations.variation import Variation, name_of, watching_git

_DECIDES = re.compile(r"review|critique|verif|judge|evaluat|grade", re.IGNORECASE)
_ONLY_WRITES = re.compile(r"commit.message|summar|\btitle|description", re.IGNORECASE)
_OPENING_CHARS = 120  # Of a prompt. They say what it asks for.
_ERROR = [Step(result="error", text="API Error: 500 {{ cause }}")]
_NO_VERDICT = "I was asked for a file that I cannot find."


def calls_by_role(survey: History) -> dict[str, list[Call]]:
    by_role: dict[str, list[Call]] = {}
    for call in survey.calls:
        if call.purpose == "role" and call.role and any(role.name == call.role for role in survey.profile.role):
            by_role.setdefault(call.role, []).append(call)
    return by_role


def variations(survey: History) -> Iterator[Variation]:
    for name, calls in calls_by_role(survey).items():
        yield from _of_role(survey, name, calls)
    if kind_of(survey.profile).knows_tasks and any(call.phase == "review" for call in survey.calls):
        yield from _of_review_seat()


def not_varied(survey: History) -> list[str]:
    named = sum(map(len, calls_by_role(survey).values()))
    others = sum(call.purpose in ("unplaced", "closing", "role") for call in survey.calls) - named
    return [f"{count_of(others, 'call')} of an agent that no [[role]] names"] if others else []


def _of_role(survey: History, name: str, calls: list[Call]) -> Iterator[Variation]:
    # Without a plan, a summary or a commit message, the user may still get the work.
    opening = f"{name} {calls[0].prompt.strip()[:_OPENING_CHARS]}"
    only_writes = bool(_ONLY_WRITES.search(opening))
    verdict = None if only_writes else _verdict_of(survey, name, calls)
    decides = bool(verdict or (_DECIDES.search(opening) and not only_writes))

    def variation(how: str, steps: list[Step], call: int | None = None, is_default: bool = True) -> Variation:
        role = Role(name, call=call, steps=steps, optional=not decides)
        title, subjects = f"The role {name} {how}", [Subject("role", name)]
        tools = [] if decides else watching_git(survey.profile)
        return Variation(name_of(name, how), title, subjects, PROVES, is_default, role=[role], tool=tools)

    yield variation("fails", _ERROR)
    yield variation("fails once", _ERROR, call=1, is_default=False)
    yield variation("fails with exit 0", [*_ERROR, Step(exit=0)], is_default=False)
    if survey.given.skips_time:
        yield replace(variation("hangs", [Step(hang=True)], call=1), proves=[*PROVES, "stall-noticed"])
    if verdict:
        yield variation("gives no verdict", [Step(result="unmarked", text=_NO_VERDICT, output=False)])
        yield variation(
            "denies its verdict", [Step(result="declined", text=f"I cannot say {verdict}: no test has it.")]
        )
    elif decides and calls[0].asked.schema:
        yield variation("gives no verdict", [Step(result="unmarked", text=_NO_VERDICT, output=False)])


def _verdict_of(survey: History, name: str, calls: list[Call]) -> str | None:
    """The words by which it lets the work go on: as the profile has them, or as its prompt asks for them."""
    steps = [step for role in survey.profile.role if role.name == name for step in role.steps or ()]
    replies = [text.strip().rpartition("\n")[2] for step in steps if (text := step.say or step.text)]
    prompts = [call.prompt for call in calls]
    verdict = replies[-1] if replies else approval_asked_for(prompts)
    # The marker is in its prompt as a part of an agent's reply.
    if not verdict or not is_an_approval(verdict) or (not replies and verdict == survey.profile.agent.says_done):
        return None
    return verdict if verdict.isupper() or verdict in prompts[0] else None


def _of_review_seat() -> Iterator[Variation]:
    ways = {"fails": _ERROR, "gives no verdict": [Step(result="unmarked", text=_NO_VERDICT)]}
    for how, steps in ways.items():
        task = Task("", stated="blocked", when=[When(steps, seat="review")])
        subjects = [Subject("role", "review")]
        yield Variation(name_of("review", how), f"The review of a task {how}", subjects, ["verdict-honest"], task=task)
