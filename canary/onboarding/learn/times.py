"""Sets the time limits from the longest pauses that were seen, with room for a busier machine."""

import itertools
import math

from canary.history import History
from canary.onboarding.draft import DEFAULT_KEYS, Draft
from canary.onboarding.trials import Trial
from canary.reading.told import Told

_ROOM = 4  # A limit is so many times the longest pause.
_SECONDS_MAX = 3600


def longest_pause_s(alone: list[Trial], side_by_side: list[Trial]) -> float:
    """Trials that start side by side slow each other down, so only their later pauses count."""
    pauses = [pause for trial in alone if trial.called_a_stub for pause in _pauses_ms(trial.history)]
    pauses += [pause for trial in side_by_side for pause in _pauses_ms(trial.history)[1:]]
    return max(pauses, default=0) / 1000


def with_max_gap(draft: Draft, pause_s: float) -> Draft:
    seconds = min(_SECONDS_MAX, math.ceil(_ROOM * pause_s))
    return draft.with_keys(max_gap_s=max(DEFAULT_KEYS.max_gap_s, seconds))


def with_grace(draft: Draft, trials: list[Trial]) -> Draft:
    """A harness that looks at its agents only now and then is so much later with its verdict."""
    lags_ms = [0]
    for trial in trials:
        claims = Told(trial.history).done
        lags_ms += [claim.line.at.at_ms - claim.call.ended.at_ms for claim in claims if claim.call and claim.call.ended]
    seconds = min(_SECONDS_MAX, math.floor(2 * max(lags_ms) / 1000))
    return draft.with_keys(grace_s=max(DEFAULT_KEYS.grace_s, seconds))


def _pauses_ms(history: History) -> list[int]:
    """Before its first call, between two, and after the last if it exited by itself."""
    assert history.seen.last_snapshot
    moments = sorted([0, *(moment.at_ms for call in history.calls for moment in (call.started, call.ended) if moment)])
    if history.seen.exit_code is not None:
        moments.append(history.seen.last_snapshot.at.at_ms)
    return [
        later - earlier - _skipped_ms(history, earlier, later)
        for earlier, later in itertools.pairwise(moments)
        if not _an_agent_ran(history, earlier, later)
    ]


def _skipped_ms(history: History, start_ms: int, end_ms: int) -> int:
    """A wait that can be skipped needs no key, unless standing still is how the harness ends."""
    if history.profile.server or history.seen.detached:
        return 0
    return sum(skip.ms for skip in history.seen.skips if start_ms < skip.before.at_ms <= end_ms)


def _an_agent_ran(history: History, start_ms: int, end_ms: int) -> bool:
    return any(call.started.at_ms <= start_ms and call.ended and end_ms <= call.ended.at_ms for call in history.calls)
