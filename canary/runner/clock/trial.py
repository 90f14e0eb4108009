"""Finds out, by trying it, whether this system lets a keeper do its work."""

import functools
import os
import signal
import tempfile
import time

from canary.findings.box import Box
from canary.runner.clock import keeper
from canary.runner.clock.case_clock import real_seconds
from canary.runner.processes import isolation

_SLEEP_S = 3  # Where nothing is skipped, the trial takes so long. Even a slowed clock must get there.


@functools.cache
def can_keep_time(box: Box) -> bool:
    try:
        keeper.prepare()
    except (OSError, ValueError):
        return False
    return isolation.works(functools.partial(_try, box))


def _try(box: Box) -> None:
    signal.alarm(60)  # The kernel's own. It ends a keeper that has come to a stand.
    isolation.enter(box, functools.partial(keeper.go_on_under_a_keeper, idle_before_first_skip_s=0))
    assert keeper.link
    began = real_seconds()
    time.sleep(_SLEEP_S)
    with tempfile.TemporaryFile() as file:
        age_s = time.time() - os.fstat(file.fileno()).st_mtime
    if (
        not keeper.link.board.skipped
        or abs(age_s) > real_seconds() - began + 1
        or not os.path.exists("/proc/self/timers")
    ):
        raise OSError("time cannot be skipped")
