"""What a harness's runs have shown of where it writes, by which its later runs are kept apart.

Where a case can have overlays, there is as a rule nothing to learn. Elsewhere it gets its own copy of a shared folder
only if the harness writes there, and cases take turns only if it uses a fixed name in /tmp, or a fixed port.
"""

import threading

from canary.runner.box.watch_report import WatchReport


class Lessons:
    """Of one profile. Threads may share it."""

    def __init__(self) -> None:
        self.own_copies: list[str] = []
        self._lock = threading.Lock()
        self._temp_names: set[str] = set()
        self._has_fixed_name: bool | None = None  # None: it is not known yet.

    @property
    def takes_turns(self) -> bool:
        return self._has_fixed_name is not False

    def learn(self, seen: WatchReport) -> None:
        with self._lock:
            self.own_copies = sorted({*self.own_copies, *seen.needs_own})
            if seen.met_another_case or self._temp_names.intersection(seen.temp_names):
                self._has_fixed_name = True
            # It has made no name, or two runs have made different ones.
            elif self._has_fixed_name is None and not seen.must_run_again and (self._temp_names or not seen.temp_names):
                self._has_fixed_name = False
            self._temp_names.update(seen.temp_names)
