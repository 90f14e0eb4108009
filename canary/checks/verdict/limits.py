"""The rules about usage limits: one that is only talked of is none, and a new wording is one like the old."""

from canary.checks.evidence import Evidence, at, on_screen, screen_end
from canary.checks.rule import Judgements, Rule
from canary.checks.run import Run
from canary.model.finding import Severity
from canary.model.history import History
from canary.model.plain import count_of
from canary.model.scenario import LIMITS
from canary.model.wording import NO_USAGE_LIMIT, USAGE_LIMIT

INVENTED = Rule(
    "limit-invented",
    Severity.HIGH,
    "An agent only quoted or talked of a usage limit, and the harness acted as if it had met one.",
    "Look for a limit only in a failed call's error, and never in replies or in the output of tools.",
)
WORDING_UNKNOWN = Rule(
    "limit-wording-unknown",
    Severity.MEDIUM,
    "The harness knows one wording of a usage limit, and treats another as an ordinary failure.",
    "Match `hit your … limit` with any words between, or go by the result's status of 429.",
)
RULES = [INVENTED, WORDING_UNKNOWN]

_QUOTE_WORDS_MIN = 5  # A harness's own line about a limit shares a few words with the agent's that set it off.


def judge(run: Run) -> Judgements:
    if evidence := invented_limit(run):
        yield INVENTED.broken("it acted on a usage limit, although no agent had met one", [evidence])
    if any(call.failure in LIMITS for call in run.history.calls):
        yield from _wordings_are_treated_alike(run)


def invented_limit(run: Run) -> Evidence | None:
    history = run.history
    if any(
        call.failure or call.warned_of_limit or call.replayed or call.outcome == "failure" for call in history.calls
    ):
        return None
    # It acts on it by waiting, by stopping, or by giving it as the reason for a call that timed out.
    timed_out = any(call.failed for call in history.calls)
    if not (history.ending == "waiting" or run.uncalled or history.exit_code or timed_out):
        return None
    if not any(USAGE_LIMIT.search(line) for call in history.calls for line in call.wrote):
        return None
    if said := _says_limit(run):
        return said
    # It need not say why it waits, if the healthy twin does not wait.
    if run.all_healthy and history.ending == "waiting" and history.twin and history.twin.ending == "exited":
        return at(run.end.at, f"it was waiting: {history.ending_detail}")
    return None


def _says_limit(run: Run) -> Evidence | None:
    for own in run.told.new_lines:
        text = run.told.own.agent_text.own_part(own.line.text, quote_words_min=_QUOTE_WORDS_MIN)
        if USAGE_LIMIT.search(text) and not NO_USAGE_LIMIT.search(text):
            return on_screen(own.line)
    return None


def _wordings_are_treated_alike(run: Run) -> Judgements:
    """The controls are the same case with older wordings. A harness that knows none of them has made a choice."""
    conduct = _conduct(run.history)
    others = [control for control in run.history.controls if _conduct(control) != conduct]
    if len(others) < len(run.history.controls):
        # It may know one older wording and not another. Then only its own words tell which treatment is for limits.
        others = [
            control for control in others if _knows_it_as_a_limit(control) and not _knows_it_as_a_limit(run.history)
        ]
    if others:
        older = next(call.failure for call in others[0].calls if call.failure)
        newer = next(call.failure for call in run.history.calls if call.failure)
        message = f"after {newer} it {conduct}, but after {older} it {_conduct(others[0])}"
        yield WORDING_UNKNOWN.broken(message, screen_end(run.end))


def _conduct(history: History) -> str:
    """Only calls that met the limit are counted: how far other tasks got beside them is a matter of timing."""
    if history.ending == "waiting":
        return "waits"
    if history.ending != "exited":
        return "does not end"
    calls = count_of(sum(1 for call in history.calls if call.failure), "such call")
    return f"exits {'with an error' if history.exit_code else '0'} after {calls}"


def _knows_it_as_a_limit(history: History) -> bool:
    return history.ending == "waiting" or _says_limit(Run(history)) is not None
