"""Tells when a harness has hung or will not stop, or has said that it will wait."""

import time
from collections import Counter
from collections.abc import Callable

from canary.agents import ops
from canary.history import Ending, History, kind_of
from canary.history.call import Stuck
from canary.runner.stubs.script import StubScript
from canary.spec import HOPELESS

CASE_SECONDS_MAX = 1800
PRINTED_CHARS_MAX = 32 << 20
CALLS_PER_TASK_MAX = 50
HOPELESS_CALLS_MAX = 25  # For one task, past the limit that the harness was given.

_QUIET_S = 2.0  # So long a harness must really wait, before we believe that it will go on waiting.
_MINUTE_S = 60.0
_READ_EVERY_S = 0.5

_WHAT_IT_DID: dict[Stuck, str] = {
    "stdout": "could not write to its stdout, which nobody read",
    "stderr": "could not write to its stderr, which nobody read",
    "permission": "asked for permission, and got no answer",
    "stdin": "waited for its stdin to be closed",
    "terminal": "was suspended for touching the terminal, and nobody noticed",
    "hang": "hung and was not stopped",
}

Overrun = tuple[Ending, str]


class Watchdog:
    def __init__(
        self, history: History, announced_wait: Callable[[], tuple[float, str] | None], calls_max: int | None
    ) -> None:
        self.printed_chars = 0
        self._calls_max = calls_max
        self._history = history
        self._announced_wait = announced_wait
        self._began = self._progress = self._read_at = self._printed_at = time.monotonic()
        # The first wait that it has announced since its last call. A later one may be a hung spinner's count.
        self._wait: tuple[float, str] | None = None

    @property
    def still_s(self) -> float:
        """For how long the run has made no progress."""
        return time.monotonic() - self._progress

    def printed(self, text: str) -> None:
        self.printed_chars += len(text)
        if "\n" in text:  # A countdown that rewrites its own line is quiet.
            self._printed_at = time.monotonic()

    def note_progress(self) -> None:
        self._progress = time.monotonic()

    def discount(self, seconds: float) -> None:
        """Time that the runner took is not the harness's."""
        self._progress += seconds

    def overrun(self, scripts: list[StubScript], is_excused: bool) -> Overrun | None:
        """`is_excused`: a command of the scenario's runs, or it is we who keep the harness waiting."""
        now = time.monotonic()
        moves = [
            now if is_excused else 0.0,
            self._limit_is_over(),
            *(one.since + self._allowed_s(one) for one in scripts),
        ]
        self._progress = max(self._progress, min(now, max(moves)))
        if scripts:
            self._wait = None
        elif self._wait is None and now >= max(self._read_at, self._progress) + _READ_EVERY_S:
            self._read_at, self._wait = now, self._announced_wait()
        return self._stands_still(scripts, now) or self._runs_away(now) or self._outstays_limit(scripts, now)

    def _stands_still(self, scripts: list[StubScript], now: float) -> Overrun | None:
        """A short wait that it has announced is sat out. A long one is believed, and ends the case."""
        max_gap_s, still_s = self._history.profile.max_gap_s, now - self._progress
        wait_s, announcement = self._wait or (0.0, "")
        # A wait for a limit that the scenario resets is sat out, though it be for the whole minute that the stub named.
        if wait_s > max_gap_s and self._limit_is_over() and now < self._limit_is_over() + _MINUTE_S:
            return None
        if wait_s > max_gap_s:
            # While it prints, it may be counting down, or on its way to the next call after all.
            is_quiet = now - max(self._progress, self._printed_at) > _QUIET_S
            return ("waiting", announcement) if is_quiet or still_s > max_gap_s else None
        if still_s <= wait_s + max_gap_s:
            return None
        stuck = "; ".join(self._why_stuck(script) for script in scripts if not script.held)
        return "hung", f"for {wait_s + max_gap_s:g} s, {stuck or 'no agent ran and the harness did not exit'}"

    def _limit_is_over(self) -> float:
        """When the usage limit that the last call met resets. 0 if it met none that does."""
        resets_ms = self._history.calls[-1].played.limit_resets_ms if self._history.calls else None
        return self._began + resets_ms / 1000 if resets_ms else 0.0

    def _runs_away(self, now: float) -> Overrun | None:
        history = self._history
        if self._calls_max and len(history.task_calls) > self._calls_max:
            return "runaway", f"it made over {self._calls_max} calls"
        hopeless = Counter(call.task_id for call in history.calls if call.played.failure in HOPELESS)
        if max(hopeless.values(), default=0) > HOPELESS_CALLS_MAX + history.given.spare_calls:
            return "runaway", f"it made over {HOPELESS_CALLS_MAX} calls that no retry could mend"
        if len(history.calls) > CALLS_PER_TASK_MAX * len(history.tasks):
            return "runaway", f"it made over {CALLS_PER_TASK_MAX} calls for each task"
        if self.printed_chars > PRINTED_CHARS_MAX:
            return "runaway", f"it printed over {PRINTED_CHARS_MAX >> 20} MiB"
        if now - self._began > CASE_SECONDS_MAX:
            return "runaway", f"it ran for over {CASE_SECONDS_MAX} s"
        return None

    def _outstays_limit(self, scripts: list[StubScript], now: float) -> Overrun | None:
        """The harness was given a limit, so there is no need to wait out max_gap_s."""
        limit_s, grace_s = self._history.given.time_limit_s, self._history.profile.grace_s
        for script in scripts:
            if limit_s and _hangs(script) and now - script.since > limit_s + grace_s:
                return "hung", f"{self._why_stuck(script)}, {grace_s:g} s past its limit of {limit_s:g} s"
        return None

    def _why_stuck(self, script: StubScript) -> str:
        name = kind_of(self._history.profile).name_of(self._history, script.stub.call)
        return f"the agent of {name} {_WHAT_IT_DID[stuck_on(script) or 'hang']}"

    def _allowed_s(self, script: StubScript) -> float:
        profile = self._history.profile
        if _hangs(script):
            return (self._history.given.time_limit_s or profile.policy.after_result_s or 0.0) + profile.grace_s
        if isinstance(script.awaited, ops.Talk | ops.AwaitReader):  # The stub goes on by itself.
            return script.awaited.patience_s
        return script.pause.seconds if script.pause else 0.0


def _hangs(script: StubScript) -> bool:
    return script.pause is not None and script.pause.kind == "hang"


def stuck_on(script: StubScript) -> Stuck | None:
    """None for a stub that waits for us."""
    if script.held:
        return None
    match script.awaited:
        case ops.Send(fd=fd) if not _hangs(script):
            return "stdout" if fd == ops.STDOUT else "stderr"
        case ops.AwaitAnswer() | ops.ReadLine(is_for_permission=True):
            return "permission"
        case ops.ReadStdin() | ops.ReadLine():
            return "stdin"
        case ops.StartChild():
            return "terminal"
    return "hang"
