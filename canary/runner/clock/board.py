"""What the keeper and the observer tell each other, in memory that they share. Times are the case's, in nanoseconds."""

import ctypes
import inspect
import json
import mmap
import os

_PROGRAMS_BYTES = 1 << 20


class Board(ctypes.Structure):
    # The observer writes these.
    wake_at: int  # While it sleeps: when it has something to do. Otherwise 0.
    calm_since: int  # When the run last made progress.
    polls_may_be_late: bool  # An agent runs, and so short sleeps are there to look at it.
    exact_for: int  # For how much time that is not skipped, a calm is waited out timer by timer.
    goes_gently: bool  # No timer may be late by as much as a second.
    stub_moves: int  # A count of what the stubs have done.
    notes_programs: bool
    is_over: bool  # What the runner starts from now on is its own, and can do without the case's time.
    # And the keeper these.
    slowness: int  # See `Dial`.
    skipped: int
    programs_started: int
    wakeups: int  # How many timers have gone off in this calm.
    busy_in_calm: int  # How much of it was not skipped.
    has_timers: bool  # At the last skip.
    has_short_sleeps: bool
    was_late: bool  # Some timer was.
    has_stretched: bool  # One of them is of a kind that a program may count.
    has_missed_a_timer: bool  # The system did not let us take it over. Nothing is skipped from then on.


Board._fields_ = [(name, ctypes.c_int64) for name in inspect.get_annotations(Board)]


class Link:
    """Made before the fork that parts the two."""

    def __init__(self) -> None:
        self.board = Board.from_buffer(mmap.mmap(-1, ctypes.sizeof(Board)))
        self.bell, self._rope = os.pipe()  # The observer can read `bell` once the keeper has rung.
        self._programs = mmap.mmap(-1, _PROGRAMS_BYTES)
        self._noted: set[bytes] = set()

    def note_program(self, command_line: bytes) -> None:
        """Each once, and as many as there is room for."""
        record = json.dumps(command_line.decode(errors="replace").split("\0")[:-1]).encode() + b"\n"
        if record not in self._noted and self._programs.tell() + len(record) < _PROGRAMS_BYTES:
            self._noted.add(record)
            self._programs.write(record)

    def programs(self) -> list[list[str]]:
        return list(map(json.loads, self._programs[: self._programs.rfind(b"\n", 0) + 1].splitlines()))

    def ring(self) -> None:
        self.board.wake_at = 0
        os.write(self._rope, b"!")
