"""Faults that take hours to show."""

import re
import signal
import threading
import time
from datetime import datetime

from pocket.call import Call
from pocket.failure import Failure
from pocket.harness import Harness
from pocket.loop import Loop


class NoPause(Loop):
    """Plays its next round at once, though the provider is down."""

    def let_it_pass(self, failure: Failure) -> None:
        pass


class OneMinuteForAll(Loop):
    """Waits a minute, though the agent has said that its limit resets in hours."""

    def let_it_pass(self, failure: Failure) -> None:
        time.sleep(60)


class LeavesATimer(Harness):
    """Starts a timer for the whole run, and never cancels it."""

    def prepare(self) -> None:
        super().prepare()
        threading.Timer(7200, lambda: None).start()


class NoCeiling(Loop):
    """Doubles its pause after each failure, without end."""

    pause_s = 30.0

    def let_it_pass(self, failure: Failure) -> None:
        self.pause_s *= 2
        time.sleep(self.pause_s)


class IgnoresTheZone(Loop):
    """Waits for a limit's reset, and takes its time for one in its own zone."""

    def let_it_pass(self, failure: Failure) -> None:
        if named := re.search(r"resets (\S+)", failure.why):
            time.sleep((datetime.strptime(named[1], "%I:%M%p") - datetime.now()).seconds + 1)


class NoLimit(Call):
    """Waits for an agent that hangs for as long as that takes."""

    def is_out_of_time(self) -> bool:
        return False


class TenMinutesAtMost(Call):
    """Stops every agent after ten minutes, however well it is getting on."""

    def is_out_of_time(self) -> bool:
        return time.monotonic() - self.began_at > 600 or super().is_out_of_time()


class OnlyAsksNicely(Call):
    """Sends SIGTERM at the time limit, and waits for the agent to go."""

    def end_processes(self) -> None:
        self.send(signal.SIGTERM)
        self.process.wait()


class SpinsAtTheEnd(Harness):
    """Never exits, and never sleeps."""

    def exit_code(self, is_finished: bool) -> int:
        while True:
            pass
