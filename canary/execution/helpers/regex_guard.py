"""Stops a user's regex that backtracks without end, and names it, wherever it is applied.

A timer ticks on the CPU time of this process, so load cannot trip it, and `re` runs signal handlers while it searches.
Each tick sets a profiling hook, which takes itself off at the next call or return of any function. If the hook is
still there at the next tick, one call into C has run all the while. The frame that made that call holds the pattern.
"""

import contextlib
import gc
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

from canary.errors import InputError
from canary.spec.case import Case
from canary.spec.profile import Profile
from canary.spec.profile_loader import patterns_of
from canary.spec.scenario import Scenario
from canary.spec.table_rules import regexes_of
from canary.text.plain import shorten

_TICK_S = 0.25
_CALL_S_MAX = 2.0
_EXTRA_S_A_CHAR = 2e-6  # A sound pattern may take this long over each character of a big screen.
_ATTRIBUTE_DEPTH = 3  # A pattern is sought in variables, then in what they hold, so many levels in all.


class UserPattern(NamedTuple):
    place: str  # Its file and key.
    source: str


def in_profile(profile: Profile) -> list[UserPattern]:
    return [
        UserPattern(f"{profile.path}: {'.'.join(map(str, keys))}", source)
        for keys, source in patterns_of(profile.file)
        if source
    ]


def in_scenario(scenario: Scenario) -> list[UserPattern]:
    file = scenario.file
    found = [(f"task {task.id}: match", task.match) for task in file.task]
    found += [(".".join(map(str, keys)), source) for keys, source in regexes_of(file.role, file.tool)]
    found += [(f"act {number}: screen", act.screen) for number, act in enumerate(file.act, 1)]
    for number, assertion in enumerate(file.assertions, 1):
        found += [(f"assert {number}: {key}", source) for key, source in assertion.regexes.items()]
    return [UserPattern(f"{scenario.path}: {place}", source) for place, source in found if source]


def in_case(case: Case) -> list[UserPattern]:
    return in_profile(case.profile) + in_scenario(case.scenario)


@contextlib.contextmanager
def watching(patterns: list[UserPattern]) -> Iterator[None]:
    """Raises `InputError` out of a search by one of these patterns that takes too long."""
    # Only the main thread gets signals, and a profiler needs the hook for itself.
    if threading.current_thread() is not threading.main_thread() or sys.getprofile():
        yield
        return
    handler = signal.signal(signal.SIGPROF, _Watch(patterns).tick)
    signal.setitimer(signal.ITIMER_PROF, _TICK_S, _TICK_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        sys.setprofile(None)


class _Watch:
    def __init__(self, patterns: list[UserPattern]) -> None:
        self._patterns = patterns
        self._call_began = 0.0

    def tick(self, _: int, frame: FrameType | None) -> None:
        is_same_call = sys.getprofile() is _take_hook_off
        sys.setprofile(None)
        if not is_same_call:
            self._call_began = time.process_time()
        elif frame:
            self._stop_if_too_long(frame, time.process_time() - self._call_began)
        sys.setprofile(_take_hook_off)

    def _stop_if_too_long(self, frame: FrameType, taken_s: float) -> None:
        if taken_s < _CALL_S_MAX:
            return
        chars = max((len(value) for value in frame.f_locals.values() if isinstance(value, str)), default=0)
        if taken_s < _CALL_S_MAX + chars * _EXTRA_S_A_CHAR:
            return
        if suspects := self._held_by(frame):
            raise InputError(_message(suspects, taken_s))

    def _held_by(self, frame: FrameType) -> list[UserPattern]:
        """The user's patterns that are nearest to hand in the frame. With none, the slow call is not the user's."""
        values = list(frame.f_locals.values())
        for _ in range(_ATTRIBUTE_DEPTH):
            if found := [pattern for pattern in self._patterns if any(_is(pattern, value) for value in values)]:
                return found
            values = gc.get_referents(*values)
        return []


def _take_hook_off(frame: FrameType, _event: str, _argument: object) -> None:
    if frame.f_code is not _Watch.tick.__code__:  # The tick's own calls are no progress.
        sys.setprofile(None)


def _is(pattern: UserPattern, value: object) -> bool:
    if isinstance(value, re.Pattern):
        return bool(value.pattern == pattern.source)
    return isinstance(value, str) and value == pattern.source


def _message(suspects: list[UserPattern], taken_s: float) -> str:
    places = " or ".join(dict.fromkeys(suspect.place for suspect in suspects))
    sources = " or ".join(dict.fromkeys(f"'{shorten(suspect.source)}'" for suspect in suspects))
    return (
        f"{places}: the regex {sources} backtracks too much, so one search was stopped after {taken_s:.0f} s. "
        "Rewrite it without a repeat inside a repeat, such as (\\w+ ?)+, and without a leading .*"
        " that is tried at every character."
    )
