"""Finds out, by trying it, whether this system lets a keeper do its work."""

import functools
import os
import signal
import subprocess
import tempfile
import time

from canary.findings.box import Box
from canary.runner.clock import keeper
from canary.runner.processes import isolation

_SLEEP_S = 10  # Where nothing is skipped, the trial takes so long.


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
    time.sleep(_SLEEP_S)
    with tempfile.NamedTemporaryFile() as file:
        stamp = subprocess.run(["date", "-r", file.name, "+%s"], capture_output=True, check=True, env={}).stdout
    is_right = keeper.link.board.skipped and abs(time.time() - int(stamp)) < _SLEEP_S / 2
    if not (is_right and os.path.exists("/proc/self/timers")):
        raise OSError("time cannot be skipped")
