"""A clock for any program: when every thread of a case is asleep, its time moves on to the next timer. Linux only.

    the keeper ──traces──▶ the case's process, with the observer in it ──▶ the harness ──▶ the stubs

A seccomp filter stops each call that sets a timer or waits with a timeout. The keeper takes the timeout away, keeps it
itself, and ends the wait when it is due. Only at the first skip does it also take over the reading of clocks and of
files' times, so a case that never waits pays next to nothing. `case_clock` is all that the rest of the runner sees.
"""
