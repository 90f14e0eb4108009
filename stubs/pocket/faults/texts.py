"""Faults in handling an agent's text."""

import re

from pocket.harness import Harness


class PassesEscapes(Harness):
    """Prints an agent's control characters as they are."""

    def printable(self, text: str) -> str:
        return self.mask(text)


class KeepsNewlines(Harness):
    """Prints an error of several lines as several lines, with no prefix."""

    def printable(self, text: str) -> str:
        return "\n".join(Harness.printable(self, line) for line in text.split("\n"))


class StripsTags(Harness):
    """Takes whatever stands in square brackets for a style."""

    def printable(self, text: str) -> str:
        return re.sub(r"\[[\w/]+\]", "", super().printable(text))
