"""A scenario's `sim.stops`: at which record each of them kills or interrupts the harness."""

from collections import Counter, deque

from canary.spec.virtual import ANY_RECORD, How, ScriptedStop


class Stops:
    def __init__(self, stops: list[ScriptedStop]) -> None:
        self.under_way: ScriptedStop | None = None
        self.happened: list[ScriptedStop] = []  # Each by the kind of record that it met.
        self._left = deque(stops)
        self._seen: Counter[str] = Counter()  # Since the harness's latest start.

    def runplan_starts(self) -> ScriptedStop | None:
        """The harness starts. Returns the stop that ended it last."""
        last, self.under_way = self.under_way, None
        self._seen.clear()
        return last

    def due(self, kind: str, is_first: bool, is_finished: bool) -> How | None:
        """How the harness is stopped as it writes a record of this kind, if it is."""
        if self.under_way or not self._left:
            return None
        stop = self._left[0]
        self._seen[kind] += 1
        self._seen[ANY_RECORD] += 1
        # Without its first record there is no run to resume, and after its last there is none to interrupt.
        too_soon = is_first and stop.how in ("kill-before", "tear")
        if self._seen[stop.record] < stop.nth or too_soon or (stop.how == "sigint" and is_finished):
            return None
        self.under_way = self._left.popleft()
        self.happened.append(ScriptedStop(stop.how, kind, self._seen[kind], stop.then))
        return stop.how
