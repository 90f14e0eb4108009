"""What a run varied of a harness's healthy run, and what it saw there and could not vary."""

from typing import Literal, NamedTuple

from msgspec import Struct

SubjectKind = Literal["step", "role", "phrase", "schema", "text", "shape of work", "leftover", "interrupt"]


class Subject(NamedTuple):
    kind: SubjectKind
    name: str


class Tried(Struct):
    varied: dict[SubjectKind, list[str]] = {}
    not_varied: list[str] = []
    left_to_nightly: int = 0  # Variations that a run leaves out unless they are named.

    def add(self, subjects: list[Subject]) -> None:
        for kind, name in subjects:
            if name not in self.varied.setdefault(kind, []):
                self.varied[kind].append(name)
