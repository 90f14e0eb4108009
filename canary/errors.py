"""The two ways in which the canary declines to give a verdict."""

import difflib
from collections.abc import Iterable

EXIT_FINDINGS = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
EXIT_CANNOT_JUDGE = 125  # `git bisect run` takes this as "skip".

_OUTPUT_LINES_MAX = 20
_COMPARED_CHARS_MAX = 200  # difflib is slow on a long word, which is near no choice anyway.
_CHOICES_MAX = 40


class InputError(Exception):
    """A user's file or argument is wrong. The message gives the place, the cause and the next move."""


class CannotJudge(Exception):
    """The harness did not start, or never called a stub, so nothing is known about it."""

    LINES_SHOWN = 60  # From the end of the harness's output.

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.output = output


class Hindered(CannotJudge):
    """Our sandbox or a limit of the machine was in the harness's way. Nothing that follows from that is its fault."""


def with_output(error: Exception) -> str:
    """Its message, and the last of what the harness printed if it has that."""
    output = error.output if isinstance(error, CannotJudge) else ""
    return "\n".join([str(error), *output.splitlines()[-_OUTPUT_LINES_MAX:]])


def nearest(word: str, choices: Iterable[str]) -> str:
    """Advice for a word that is none of `choices`."""
    known = sorted(choices)
    near = difflib.get_close_matches(word[:_COMPARED_CHARS_MAX], known, n=1)
    return f"Change it to {near[0]!r}." if near else f"Choose from: {', '.join(known[:_CHOICES_MAX])}."
