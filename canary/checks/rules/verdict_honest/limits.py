"""The rules about usage limits: one that is only talked of is none, and a new wording is one like the old."""

from typing import NamedTuple

from msgspec.structs import replace

from canary.checks.evidence import Evidence, at, on_screen, screen_after
from canary.checks.provocations import how_it_ended
from canary.checks.rule import Judgements, Premise, Rule, Run, Severity
from canary.checks.waits import has_waited, long_pauses
from canary.history import Call, Ending, History, Line
from canary.reading.wording import NO_USAGE_LIMIT, SOME_LIMIT, USAGE_LIMIT
from canary.spec import LIMITS
from canary.text.plain import count_of, shorten

INVENTED = Rule(
    "limit-invented",
    Severity.HIGH,
    "An agent only quoted or talked of a usage limit, and the harness acted as if it had met one.",
    "Look for a limit only in a failed call's error, and never in replies or in the output of tool calls.",
    spoils=Premise.KNOWS_OUTCOME | Premise.REACHES_ITS_END,
)
WORDING_UNKNOWN = Rule(
    "limit-wording-unknown",
    Severity.MEDIUM,
    "The harness knows one wording of a usage limit, and treats another as an ordinary failure.",
    "Match `hit your … limit` with any words between, or go by the result's status of 429.",
)

_LONG_WAIT_S = 1750  # Longer than the back-off after an ordinary failure, and just short of a round number.
_QUOTE_WORDS_MIN = 5  # A harness's own line about a limit shares a few words with the agent's that set it off.


def judge(run: Run) -> Judgements:
    if evidence := invented_limit(run):
        message = "it acted on a usage limit, although no agent had met one"
        yield INVENTED.broken(message, [*_talk_of_a_limit(run)[:1], evidence], line=_says_limit(run))
    if any(call.played.failure in LIMITS for call in run.history.calls):
        yield from _wordings_are_treated_alike(run)


def invented_limit(run: Run) -> Evidence | None:
    calls = run.history.calls
    if any(map(_may_have_met_a_limit, calls)):
        return None
    # It acts on it by waiting, by stopping, or by giving it as the reason for a call that timed out.
    is_waiting, timed_out = has_waited(run.history), any(call.failed for call in calls)
    if not (is_waiting or run.uncalled or run.seen.exit_code or timed_out):
        return None
    if not _talk_of_a_limit(run):
        return None
    if said := _says_limit(run):
        return on_screen(said)
    # It need not say why it waits, if the healthy twin does not wait.
    twin = run.history.twin
    if is_waiting and run.all_healthy and twin and twin.seen.ending == "exited":
        pauses = [pause.evidence for pause in long_pauses(run.history)]
        return pauses[0] if pauses else at(run.end.at, f"it was waiting: {run.seen.ending_detail}")
    return None


def _talk_of_a_limit(run: Run) -> list[Evidence]:
    lines = ((call, line) for call in run.history.calls for line in call.written.lines if USAGE_LIMIT.search(line))
    return [at(call.started, f"the agent of {run.name_of(call)} only wrote: {shorten(line)}") for call, line in lines]


def _may_have_met_a_limit(call: Call) -> bool:
    played = call.played
    return bool(played.failure or played.warned_of_limit or played.replayed or call.outcome == "failure")


def _says_limit(run: Run) -> Line | None:
    for own in run.told.new_lines:
        text = run.told.own.agent_text.own_part(own.line.text, quote_words_min=_QUOTE_WORDS_MIN)
        if USAGE_LIMIT.search(text) and not NO_USAGE_LIMIT.search(text):
            return own.line
    return None


class _Conduct(NamedTuple):
    """What a harness does at a usage limit. How far other tasks get beside it is a matter of timing, and no part."""

    ending: Ending | None
    exits_0: bool = False
    calls_at_the_limit: int = 0
    waits_long: bool = False

    @classmethod
    def of(cls, history: History) -> "_Conduct":
        if has_waited(history):
            return cls("waiting", waits_long=any(pause.seconds > _LONG_WAIT_S for pause in long_pauses(history)))
        if history.seen.ending != "exited":
            return cls(history.seen.ending)
        return cls("exited", history.seen.exit_code == 0, sum(1 for call in history.calls if call.played.failure))

    def __str__(self) -> str:
        if self.ending == "waiting":
            return f"waits for {'over' if self.waits_long else 'under'} half an hour"
        if self.ending != "exited":
            return "does not end"
        return (
            f"exits {'0' if self.exits_0 else 'with an error'} after {count_of(self.calls_at_the_limit, 'such call')}"
        )


def _wordings_are_treated_alike(run: Run) -> Judgements:
    # A pause is long or not by the same twin.
    history = replace(run.history, controls=[replace(one, twin=run.history.twin) for one in run.history.controls])
    if control := _treated_otherwise(history):
        older = next(call.played.failure for call in control.calls if call.played.failure)
        call = next(call for call in history.calls if call.played.failure)
        here, there = _Conduct.of(history), _Conduct.of(control)
        message = f"after {call.played.failure} it {here}, but after {older} it {there}"
        if here == there:
            message = f"it says that {older} is a limit, and takes {call.played.failure} for any other failure"
        wording = [how_it_ended(run, call)] if call.ended else []
        yield WORDING_UNKNOWN.broken(
            message, [*wording, *screen_after(history, run.end, call.answered or call.started)]
        )


def _treated_otherwise(history: History) -> History | None:
    """The controls are the same case with older wordings. One that treats and names all alike has made a choice."""
    differing = [control for control in history.controls if _Conduct.of(control) != _Conduct.of(history)]
    if len(differing) == len(history.controls):
        return differing[0] if differing else None
    # It treats this wording like an older one. Its own words tell whether it knows both, or takes this for any failure.
    if _knows_it_as_a_limit(history):
        return None
    alike = [control for control in history.controls if _Conduct.of(control) == _Conduct.of(history)]
    # A difference in what it does makes the better message.
    return next(filter(_knows_it_as_a_limit, [*differing, *alike]), None)


def _knows_it_as_a_limit(history: History) -> bool:
    run = Run(history)
    return (
        has_waited(history) or bool(_says_limit(run)) or any(SOME_LIMIT.search(own.text) for own in run.told.new_lines)
    )
