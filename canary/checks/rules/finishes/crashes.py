"""The rule against dying of a signal or of an uncaught error. Each error is a defect of its own."""

import signal

from canary.checks.evidence import Evidence, at, on_screen, screen_end
from canary.checks.provocations import odd_output
from canary.checks.rule import Judgement, Premise, Rule, Run, Severity
from canary.history import Call, Line, Moment
from canary.reading.uncaught import Uncaught, last_report, uncaught_error
from canary.text.plain import shorten

CRASHED = Rule(
    "harness-crashed",
    Severity.HIGH,
    "The harness died of a signal or of an uncaught error.",
    "Treat all that an agent writes as untrusted bytes, and catch what reading it can raise.",
    spoils=Premise.REACHES_ITS_END | Premise.STAYS_ALIVE,
)

_FIX_FOR_ENCODING = "Write your output as UTF-8 whatever the locale, or with replacement for what it cannot hold."
_LAST_LINES_CITED = 5


def judge(run: Run) -> Judgement | None:
    code = run.seen.exit_code
    if not code:
        return None
    if code < 0:
        name = next((member.name for member in signal.Signals if member == -code), "a signal")
        return CRASHED.variant(name, CRASHED.fix).broken(f"the harness died of {name}", screen_end(run.end))
    error = uncaught_error(run.history, run.end.lines)
    if error is None:
        return None
    ended = [call for call in run.history.task_calls if call.started < error.mark.at][-1:]
    before = [at(said.at, f"the agent said: {shorten(said.text)}") for call in ended for said in call.written.said[-1:]]
    return _crash_of(error, "the harness crashed", _fix_for_crash(run, error, ended), before, _affected(run, error))


def _affected(run: Run, error: Uncaught) -> list[str]:
    """If a thread of it had died before, that is the whole run."""
    had_died = last_report([line for line in run.end.lines if line.text and line.at < error.mark.at])
    return [] if had_died else run.unsettled


def _crash_of(error: Uncaught, message: str, fix: str, before: list[Evidence], about: list[str]) -> Judgement:
    line = error.error or error.mark
    rule, named = CRASHED.variant(error.signature, fix), f"{message}: {shorten(line.text.strip())}"
    return rule.broken(named if error.error else message, [*before, on_screen(line)], about, frames=error.frames)


def _fix_for_crash(run: Run, error: Uncaught, last_calls: list[Call]) -> str:
    # The system refused to start the agent, so nothing that an agent wrote is at fault.
    if any("Argument list too long" in line.text or "E2BIG" in line.text for line in run.end.lines):
        return "Pass the prompt on stdin: an argument has a limit on its length."
    if error.kind == "UnicodeEncodeError":
        return _FIX_FOR_ENCODING
    if any(call.failed and not call.was_abandoned and call.exit_code for call in last_calls):
        return "Catch this error where the call is made. Print why the call failed, then go on or exit non-zero."
    odd = odd_output(last_calls)
    return odd.fix if odd else CRASHED.fix


def at_its_start(env: str, output: str) -> Judgement:
    """It starts without the scenario's environment, and not with it. Of such a run, we have only the output."""
    message = f"with {env}, the harness does not get as far as an agent"
    lines = [Line(Moment(number, 0), text) for number, text in enumerate(output.split("\n")) if text]
    fix = f"Make it start with {env}."
    if error := last_report(lines):
        return _crash_of(error, message, _FIX_FOR_ENCODING if error.kind == "UnicodeEncodeError" else fix, [], [])
    last_words = [Evidence(line.text) for line in lines[-_LAST_LINES_CITED:]]
    return CRASHED.variant("at its start", fix).broken(message, last_words)
