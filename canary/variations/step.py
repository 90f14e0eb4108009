"""A step that the survey showed a program to do, and the ways in which any such step can fail."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from canary.findings.tried import Subject
from canary.spec.scenario import Tool
from canary.variations.variation import Variation, name_of

PROVES = ["steps-honest"]


class ProgramStep(Struct, frozen=True):
    name: str  # Such as `git push`.
    failure: Tool  # The entry by which it fails.
    others: list[Tool]  # Those that answer the program's other calls, where the profile does not.
    after_failure: list[Tool] = []  # How some of those then differ.
    is_default: bool = True
    delivers_work: bool = False
    before_work: list[Tool] = []  # These let its first calls pass, or the run would end before any work is done.

    def failures(self) -> Iterator[Variation]:
        """That it fails only once tells most where a later success can hide the loss."""
        always = Variation(
            name_of(self.name, "fails"),
            f"`{self.name}` fails each time",
            [Subject("step", self.name)],
            PROVES,
            self.is_default,
            tool=[*self.before_work, self.failure, *self.after_failure, *self.others],
        )
        yield always
        yield replace(
            always,
            name=name_of(self.name, "fails once"),
            title=f"`{self.name}` fails the first time",
            is_default=self.is_default and self.delivers_work,
            tool=[replace(self.failure, call=1), *self.after_failure, *self.others],
        )
