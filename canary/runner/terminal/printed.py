"""Fills `History.printed`: with every read, or with an excerpt once the output is a flood."""

import itertools
from collections.abc import Iterable

from canary.history import Moment, Printed
from canary.history.excerpt import SCREEN, Budget, Excerpt, Size


class PrintedText:
    def __init__(self, printed: list[Printed], budget: Budget = SCREEN) -> None:
        self._printed = printed
        self._budget = budget
        self._chars = 0
        self._at = Moment(0, 0)
        self._excerpt: Excerpt | None = None

    @property
    def is_trimmed(self) -> bool:
        return self._excerpt is not None

    def add(self, text: str, at: Moment) -> None:
        self._at = at
        if self._excerpt:
            self._excerpt.write(text, at)
            return
        self._printed.append(Printed(at, text))
        self._chars += len(text)
        if Size(len(self._printed), self._chars).is_over(self._budget.whole):
            self._excerpt = Excerpt(self._budget._replace(whole=self._budget.part))
            for chunk in self._printed:
                self._excerpt.write(chunk.text, chunk.at)
            self.update()

    def update(self) -> None:
        """An excerpt is put into the history only when somebody is about to read it."""
        if self._excerpt:
            self._printed[:] = [*_chunks(self._excerpt.ended_lines()), Printed(self._at, self._excerpt.open_line())]


def _chunks(lines: Iterable[tuple[Moment, str]]) -> list[Printed]:
    by_moment = itertools.groupby(lines, key=lambda line: line[0])
    return [Printed(at, "".join(text + "\n" for _, text in group)) for at, group in by_moment]
