"""Takes the echo of a terminal's answers out of the output, since the harness did not print it.

A pty echoes an answer as it does a key, unless the harness has turned that off. We cannot turn it off ourselves: the
harness may be changing the modes at that very moment, to read the answer, and we would undo its change.
"""

import re

_SPELLED_ANSWER = re.compile(r"\^\[(?:\[[?>]?[0-9;]*\$?[a-zA-Z]|[P\]].{1,40}?(?:\^\[\\|\^G))")
_ECHO_CHARS_MAX = 48


class EchoFilter:
    def __init__(self) -> None:
        self._echoes: set[str] = set()
        self._held = ""

    def expect(self, answers: list[str]) -> None:
        self._echoes.update(answer.replace("\x1b", "^[").replace("\x07", "^G") for answer in answers)

    def removed_from(self, text: str, more_may_come: bool) -> str:
        """What may be the start of an echo is held back until the next read."""
        if not self._echoes:
            return text
        text = _SPELLED_ANSWER.sub(self._unless_ours, self._held + text)
        end = self._start_of_partial_echo(text) if more_may_come else len(text)
        self._held = text[end:]
        return text[:end]

    def _unless_ours(self, match: re.Match[str]) -> str:
        return "" if match[0] in self._echoes else match[0]

    def _start_of_partial_echo(self, text: str) -> int:
        for start in range(max(0, len(text) - _ECHO_CHARS_MAX), len(text)):
            if text[start] == "^" and any(echo.startswith(text[start:]) for echo in self._echoes):
                return start
        return len(text)
