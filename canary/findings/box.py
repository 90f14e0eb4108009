"""What kept a case's harness away from the rest of the machine."""

from msgspec import Struct


class Box(Struct, frozen=True):
    network: bool = False  # It had only loopback.
    processes: bool = False  # It could see and signal only its own.
    files: bool = False  # It could change only its own.
    files_asked_for: bool = False  # The user has not turned the sandbox off.

    def __and__(self, other: "Box") -> "Box":
        """What held for both."""
        return Box(
            self.network and other.network,
            self.processes and other.processes,
            self.files and other.files,
            self.files_asked_for or other.files_asked_for,
        )
