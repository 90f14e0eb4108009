"""Which harness a case ran: the commits of its checkouts, and the version of its program."""

from msgspec import Struct


class Checkout(Struct, frozen=True):
    """A git work tree that holds the harness, its project or its profile."""

    path: str
    commit: str
    has_changes: bool = False  # To files that git tracks.

    def __str__(self) -> str:
        changes = ", with uncommitted changes" if self.has_changes else ""
        return f"{self.path} at commit {self.commit[:12]}{changes}"


class Program(Struct, frozen=True):
    """The script or program that the command starts."""

    path: str
    version: str  # That of its Python or npm package, or else `sha256:` and the start of the file's hash.

    def __str__(self) -> str:
        return f"{self.path} ({self.version})"


class Harness(Struct, frozen=True):
    checkouts: list[Checkout] = []
    program: Program | None = None
