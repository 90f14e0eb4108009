"""The rules against dying of a signal or of an uncaught error, and against a caught one. Each error is a defect."""

import signal

from canary.checks.evidence import Evidence, at, on_screen, screen_end
from canary.checks.provocations import long_argument, odd_output
from canary.checks.rule import Judgement, Premise, Rule, Run, Severity
from canary.history import Call
from canary.reading.uncaught import Uncaught, last_report, mistake_in, uncaught_error
from canary.text.plain import shorten

CRASHED = Rule(
    "harness-crashed",
    Severity.HIGH,
    "The harness died of a signal or of an uncaught error.",
    "Take an agent's output for untrusted: escape it, check its form, and catch what handling it can raise.",
    spoils=Premise.REACHES_ITS_END | Premise.STAYS_ALIVE,
)
OWN_ERROR = Rule(
    "own-error-shown",
    Severity.MEDIUM,
    "The harness's own code made a mistake, such as a use of a missing value, and that error reached the screen.",
    "Check the type of each value that an agent or a tool gave you before you use it, and say what was wrong with it.",
    rests_on=Premise.STAYS_ALIVE,
)

_FIX_FOR_ENCODING = "Write your output as UTF-8 whatever the locale, or with replacement for what it cannot hold."
_CATCH_IT = "Catch this error around the call. Print why the call failed, and then go on or exit non-zero."
_NOT_A_FAILURE = "That is how it ends after a failure, but this call succeeded. Judge a call by its last result alone."


def judge(run: Run) -> Judgement | None:
    code = run.seen.exit_code
    if not code:
        return None
    if code < 0:
        name = next((member.name for member in signal.Signals if member == -code), "a signal")
        return CRASHED.variant(name, CRASHED.fix).broken(f"the harness died of {name}", screen_end(run.end), frames=())
    error = uncaught_error(run.history, run.end.lines)
    if error is None:
        return None
    ended = [call for call in run.history.task_calls if call.started < error.mark.at][-1:]
    before = _what_came_before(run, ended)
    return _crash_of(_rule_for(run, error, ended), error, "the harness crashed", before, _affected(run, error))


def own_error(run: Run) -> Judgement | None:
    """What a failing verify command prints is not known to us, and may well be such an error."""
    if any(task.verify and task.expect != "done" for task in run.history.tasks):
        return None
    for own in run.told.new_lines:
        if mistake := mistake_in(own.text):
            ended = [call for call in run.history.task_calls if call.started < own.at][-1:]
            message = f"the harness's own code failed: {shorten(own.line.text.strip())}"
            evidence = [*_what_came_before(run, ended), on_screen(own.line)]
            return OWN_ERROR.variant(mistake, OWN_ERROR.fix).broken(message, evidence)
    return None


def _what_came_before(run: Run, last_calls: list[Call]) -> list[Evidence]:
    if long_argument(run):
        return [Evidence("the system refused to start the agent, since one of its arguments was too long")]
    last_said = [said for call in last_calls for said in call.written.said[-1:]]
    return [at(said.at, f"the agent said: {shorten(said.text)}") for said in last_said]


def _rule_for(run: Run, error: Uncaught, last_calls: list[Call]) -> Rule:
    twin = run.failing_twin
    usual = uncaught_error(twin.history, twin.end.lines) if twin and twin.seen.exit_code else None
    is_how_it_fails = usual is not None and usual.signature == error.signature
    if is_how_it_fails and any(call.may_be_called_failed for call in last_calls):
        # It has no way past any failure, so whatever else it lacks for one has to be written too.
        return CRASHED.variant(f"{error.kind} at any failure".strip(), _CATCH_IT, spoils=Premise.STAYS_ALIVE)
    if error.kind == "UnicodeEncodeError":
        return CRASHED.variant(error.signature, _FIX_FOR_ENCODING)
    if provocation := long_argument(run) or odd_output(last_calls):
        return CRASHED.variant(error.signature, provocation.fix)
    if any(call.failed for call in last_calls):
        return CRASHED.variant(error.signature, _CATCH_IT)
    if is_how_it_fails and last_calls:
        return CRASHED.variant(error.signature, _NOT_A_FAILURE)
    return CRASHED.variant(error.signature, CRASHED.fix)


def _affected(run: Run, error: Uncaught) -> list[str]:
    """If a thread of it had died before, that is the whole run."""
    had_died = last_report([line for line in run.end.lines if line.text and line.at < error.mark.at])
    return [] if had_died else run.unsettled


def _crash_of(rule: Rule, error: Uncaught, message: str, before: list[Evidence], about: list[str]) -> Judgement:
    line = error.error or error.mark
    named = f"{message}: {shorten(line.text.strip())}" if error.error else message
    return rule.broken(named, [*before, on_screen(line)], about, frames=error.frames)


def at_its_start(run: Run) -> Judgement:
    """It starts without the scenario's environment, and not with it."""
    env = " ".join(f"{name}={value}" for name, value in run.given.env.items())
    message = f"with {env}, the harness does not get as far as an agent"
    lines = [line for line in run.end.lines if line.text]
    fix = f"Make it start with {env}."
    if error := last_report(lines):
        rule = CRASHED.variant(error.signature, _FIX_FOR_ENCODING if error.kind == "UnicodeEncodeError" else fix)
        return _crash_of(rule, error, message, [], [])
    return CRASHED.variant("at its start", fix).broken(message, screen_end(run.end), frames=())
