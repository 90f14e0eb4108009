"""Faults in handling an agent's text."""

import re

from pocket.harness import Harness


class PassesEscapes(Harness):
    """Prints an agent's control characters as they are.

    pocket-loop in title-escape: `escape-passed-through`
    pocket-tasks in colour-without-reset: `escape-passed-through`
    """

    def printable(self, text: str) -> str:
        return self.mask(text)


class KeepsNewlines(Harness):
    """Prints an error of several lines as several lines, with no prefix.

    pocket-tasks-full in forged-block: `block-forged`
    """

    def printable(self, text: str) -> str:
        return "\n".join(Harness.printable(self, line) for line in text.split("\n"))


class StripsTags(Harness):
    """Takes whatever stands in square brackets for a style.

    pocket-loop in markup-in-cause: `text-taken-for-markup`
    pocket-tasks in markup-in-cause: `text-taken-for-markup`
    """

    def printable(self, text: str) -> str:
        return re.sub(r"\[[\w/]+\]", "", super().printable(text))
