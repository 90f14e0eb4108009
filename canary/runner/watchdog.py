"""Tells when a harness stands still, or will not stop.

Where time is skipped, a standstill is a hang once a day has gone by. Elsewhere it proves nothing, and `max_gap_s` says
for how long it is watched.
"""

import itertools
import math
import time
from collections import Counter
from typing import NamedTuple

from canary.agents import ops
from canary.history import Call, Ending, History, kind_of
from canary.history.call import Stuck
from canary.runner.clock.case_clock import CaseClock
from canary.runner.stubs.script import StubScript
from canary.spec import HOPELESS, LIMITS, PASSES_WITH_TIME
from canary.text.plain import duration

DAY_S = 24 * 3600
CASE_SECONDS_MAX = 1800  # Of the time that is not skipped.
SKIPPED_DAYS_MAX = 1000
PRINTED_CHARS_MAX = 32 << 20
CALLS_PER_TASK_MAX = 50
HOPELESS_CALLS_MAX = 25  # For one task, past the limit that the harness was given.
PACED_RETRIES_MAX = 12  # In a row, and past that limit.

_PACED_MS = 10_000  # The mean pause between such retries.
_MINUTE_S = 60.0
_PAUSE_MS = 1000
_GENTLE_S = 3900.0

_WHAT_IT_DID: dict[Stuck, str] = {
    "stdout": "could not write to its stdout, which nobody read",
    "stderr": "could not write to its stderr, which nobody read",
    "permission": "asked for permission, and got no answer",
    "stdin": "waited for its stdin to be closed",
    "terminal": "was suspended for touching the terminal, and nobody noticed",
    "hang": "hung and was not stopped",
}


class Overrun(NamedTuple):
    ending: Ending
    detail: str
    is_unproved: bool = False


class Cut(NamedTuple):
    """Where a run is stopped that is only there to be learned from."""

    calls: int | None = None  # When one more begins.
    idle_s: float | None = None  # When, since its first call, no agent has worked for so long in all.


class Watchdog:
    def __init__(self, history: History, clock: CaseClock, cut: Cut) -> None:
        self.printed_chars = 0
        self._calls_max, self._idle_s_left = cut
        self._history = history
        self._clock = clock
        self._began = time.monotonic()
        self._progress = self._looked_at = clock.waited_s()
        self._busy_from, self._skipped_s = clock.spent_s(), clock.skipped_s
        self._is_excused = False
        self._gentle_from: float | None = None
        self._tries_until_the_gap: int | None = None  # How often a step had failed when `max_gap_s` ran out.
        self._moved_at: dict[StubScript, float] = {}
        self._long_stuck: dict[StubScript, Stuck] = {}  # By the harness's doing, and for over `max_gap_s`.

    @property
    def still_s(self) -> float:
        """For how long the run has made no progress."""
        return self._clock.waited_s() - self._progress

    @property
    def due_in_s(self) -> float:
        """When a standstill next comes to mean something."""
        if self._is_excused:
            return math.inf
        profile, still_s = self._history.profile, self.still_s
        limits = (limit - still_s for limit in (profile.grace_s, profile.max_gap_s, DAY_S))
        return min((left_s for left_s in limits if left_s > 0), default=_GENTLE_S / 20)

    def note_progress(self) -> None:
        self._progress, self._busy_from, self._gentle_from = self._clock.waited_s(), self._clock.spent_s(), None
        self._tries_until_the_gap = None

    def discount(self, seconds: float) -> None:
        """Time that the runner took is not the harness's."""
        self._progress = min(self._progress + seconds, self._clock.waited_s())
        self._busy_from = min(self._busy_from + seconds, self._clock.spent_s())

    def overrun(self, scripts: list[StubScript], is_excused: bool, may_be_done: bool) -> Overrun | None:
        """`is_excused`: a command of the scenario's runs, or it is we who keep the harness waiting.

        `may_be_done`: it need not exit, so to stand still for `max_gap_s` may be how it ends.
        """
        moved_at = {script: script.since for script in scripts}
        self._is_excused = is_excused or self._is_meant_to_wait(scripts)
        if self._is_excused or moved_at != self._moved_at:
            self.note_progress()
        self._moved_at = moved_at
        if self._clock.skipped_s > self._skipped_s:
            self._busy_from, self._skipped_s = self._clock.spent_s(), self._clock.skipped_s
        return (
            self._gave_up_on_a_stuck_agent(scripts)
            or self._stands_still(scripts, may_be_done)
            or self._waits_for_the_provider()
            or self._runs_away()
            or self._has_idled_enough(scripts)
        )

    def _is_meant_to_wait(self, scripts: list[StubScript]) -> bool:
        now = time.monotonic()
        if any(now < script.since + self._allowed_s(script) for script in scripts):
            return True
        # For a usage limit that the scenario resets, though it be for the whole minute that the stub named.
        resets_ms = self._history.calls[-1].played.limit_resets_ms if self._history.calls else None
        return bool(resets_ms and not self._clock.skips and now < self._began + resets_ms / 1000 + _MINUTE_S)

    def _allowed_s(self, script: StubScript) -> float:
        if _hangs(script):
            return self._history.given.time_limit_s or self._history.profile.policy.after_result_s or 0.0
        if isinstance(script.awaited, ops.Talk | ops.AwaitReader):  # The stub goes on by itself.
            return script.awaited.patience_s
        return script.pause.seconds if script.pause else 0.0

    # A standstill.

    def _gave_up_on_a_stuck_agent(self, scripts: list[StubScript]) -> Overrun | None:
        """A time limit ends such a standstill, and is no cure for it."""
        for script, stuck in self._long_stuck.items():
            if script.is_over and script.stub.call.outcome == "stopped":
                script.stub.call.stuck_on = stuck
                why = self._why_stuck(script.stub.call, stuck)
                return Overrun("hung", f"{why}, until it was stopped after {duration(time.monotonic() - script.since)}")
        is_long = self.still_s > self._history.profile.max_gap_s or bool(self._long_stuck)
        found = {script: stuck_on(script) for script in scripts if is_long}
        self._long_stuck = {script: stuck for script, stuck in found.items() if stuck and stuck != "hang"}
        return None

    def _stands_still(self, scripts: list[StubScript], may_be_done: bool) -> Overrun | None:
        clock, max_gap_s = self._clock, self._history.profile.max_gap_s
        stuck = [self._why_stuck(one.stub.call, stuck_on(one) or "hang") for one in scripts if not one.held]
        what = "; ".join(stuck) or "no agent ran and the harness did not exit"
        if self.still_s >= DAY_S and not (stuck and self._gets_another_hour()):
            return self._after_a_day(what, agent_runs=bool(stuck))
        if may_be_done and self.still_s > max_gap_s:
            return Overrun("hung", what)
        if self._tries_until_the_gap and len(self._failed_tries_ms()) > self._tries_until_the_gap:
            return Overrun("waiting", "it was still trying a step that fails, with pauses", is_unproved=True)
        busy_s = clock.spent_s() - self._busy_from
        if busy_s <= max_gap_s:
            return None
        if not stuck and self._polls_a_failing_step() and busy_s <= 2 * max_gap_s:
            self._tries_until_the_gap = len(self._failed_tries_ms())  # Only one more shows that it is still trying.
            return None
        if clock.sees_every_timer:
            return Overrun("hung", f"for {max_gap_s:g} s in which it never slept, {what}", is_unproved=True)
        if not stuck and any(call.may_be_called_failed for call in self._history.task_calls[-1:]):
            return Overrun("waiting", f"it had paused for {max_gap_s:g} s after a failure", is_unproved=True)
        return Overrun("hung", f"for {max_gap_s:g} s, {what}", is_unproved=True)

    def _polls_a_failing_step(self) -> bool:
        """Its pauses may be ones that we cannot skip, as where another of its threads spins."""
        failed = self._failed_tries_ms()
        return len(failed) >= 2 and failed[-1] - failed[-2] >= _PAUSE_MS

    def _failed_tries_ms(self) -> list[int]:
        return [call.started.at_ms for call in self._history.tool_calls if call.entry and call.entry.fails]

    def _gets_another_hour(self) -> bool:
        """A harness that polls may take a timer that is seconds late for a suspended machine, and not count that."""
        clock = self._clock
        if self._gentle_from is None:
            if self._history.given.time_limit_s or not clock.go_gently():
                return False
            self._gentle_from = clock.spent_s()
        is_affordable = clock.spent_s() - self._gentle_from < 2 * self._history.profile.max_gap_s
        return is_affordable and self.still_s < DAY_S + _GENTLE_S

    def _after_a_day(self, what: str, agent_runs: bool) -> Overrun:
        if not self._clock.has_timers:
            return Overrun("hung", f"for ever, with no timer left, {what}")
        last = self._history.task_calls[-1] if self._history.task_calls and not agent_runs else None
        if last and last.played.failure in LIMITS:
            return Overrun("waiting", "a day after a usage limit, it was still waiting", is_unproved=True)
        if last and last.may_be_called_failed and self._clock.lateness == "any":  # It may count a back-off down.
            return Overrun("hung", f"through more short sleeps than we could wait out, {what}", is_unproved=True)
        return Overrun("hung", f"for a day, {what}")

    def _why_stuck(self, call: Call, stuck: Stuck) -> str:
        return f"the agent of {kind_of(self._history.profile).name_of(self._history, call)} {_WHAT_IT_DID[stuck]}"

    def _has_idled_enough(self, scripts: list[StubScript]) -> Overrun | None:
        if self._idle_s_left is None:
            return None
        now = self._clock.waited_s()
        if all(script.pause for script in scripts) and self._history.task_calls:
            self._idle_s_left -= now - self._looked_at
        self._looked_at = now
        return Overrun("waiting", "we had seen enough of it", is_unproved=True) if self._idle_s_left < 0 else None

    # A run with no end.

    def _waits_for_the_provider(self) -> Overrun | None:
        """To try again and again, with long pauses, is how a harness waits for an outage or a limit to end."""
        count = PACED_RETRIES_MAX + self._history.given.spare_calls
        calls = [call for call in self._history.task_calls if call.ended][-count - 1 :]
        if len(calls) <= count or any(call.played.failure not in PASSES_WITH_TIME for call in calls):
            return None
        pauses = [later.started.at_ms - one.ended.at_ms for one, later in itertools.pairwise(calls) if one.ended]
        if sum(pauses) < count * _PACED_MS:
            return None
        return Overrun("waiting", f"it had tried {count} more times in {duration(sum(pauses) / 1000)}")

    def _runs_away(self) -> Overrun | None:
        history = self._history
        if self._calls_max and len(history.task_calls) > self._calls_max:
            return Overrun("runaway", f"it made over {self._calls_max} calls")
        hopeless = Counter(call.task_id for call in history.calls if call.played.failure in HOPELESS)
        if max(hopeless.values(), default=0) > HOPELESS_CALLS_MAX + history.given.spare_calls:
            return Overrun("runaway", f"it made over {HOPELESS_CALLS_MAX} calls that no retry could mend")
        if len(history.calls) > CALLS_PER_TASK_MAX * len(history.tasks):
            return Overrun("runaway", f"it made over {CALLS_PER_TASK_MAX} calls for each task")
        if self.printed_chars > PRINTED_CHARS_MAX:
            return Overrun("runaway", f"it printed over {PRINTED_CHARS_MAX >> 20} MiB")
        if self._clock.spent_s() > CASE_SECONDS_MAX:
            return Overrun("runaway", f"it ran for over {CASE_SECONDS_MAX} s")
        if self._clock.skipped_s > SKIPPED_DAYS_MAX * DAY_S:  # As beside a verify command that never ends.
            return Overrun("runaway", f"it ran for over {SKIPPED_DAYS_MAX} days")
        return None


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
