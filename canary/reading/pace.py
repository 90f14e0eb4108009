"""Whether a harness misreads agents only because our stubs end faster than any real agent could."""

from canary.findings.result import CheckResult, Verdict
from canary.history import History
from canary.reading.told import Told
from canary.reading.twin_words import shows_agents_text, went_well

REAL_AGENT_S = 2.0  # A real CLI takes about so long to say anything.


def has_trouble(twin: History) -> bool:
    # That we had to stop an endless loop is no sign that it misreads anything.
    return signs_of_trouble(twin) > (1 if twin.seen.ending == "runaway" else 0)


def reads_fast_agents(failing_twin: list[CheckResult]) -> bool:
    """These two checks fail if a harness starts to read too late."""
    verdicts = {checked.check: checked.verdict for checked in failing_twin}
    return verdicts.get("failure-shown") is Verdict.PASS and verdicts.get("transcript-kept") is not Verdict.FAIL


def prefers_slow_agents(fast: History, slow: History) -> bool:
    if signs_of_trouble(slow) < signs_of_trouble(fast):
        return True
    return shows_agents_text(slow) and not shows_agents_text(fast)


def signs_of_trouble(twin: History) -> int:
    told = Told(twin)
    complaints = {own.shape for own in told.failure_lines}
    return len(complaints) + (1 if told.matches("failed") else 0) + (0 if went_well(twin) else 1)
