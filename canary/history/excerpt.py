"""Keeps a text whole while it is of a sane size, and of a flood only the lines that a check may look for.

Those are its head, its tail, the lines with a planted token, and the lines of a rare shape.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from canary.history.moment import Moment
from canary.text.tokens import IN_AGENT_TEXT

TRIMMED_NOTE = (
    "The output was a flood, so lines were left out. "
    "The checks saw its head, its tail, and the lines with a planted token or a rare shape."
)

_WITHOUT_DIGITS = str.maketrans("", "", "0123456789abcdef")  # Hexadecimal too, for hashes and ids.
_SHAPE_CHARS = 200  # Lines that start alike for so long count as alike.
_TOKENS_IN_A_LINE_MAX = 50
_TAILS_BETWEEN_TRIMS = 4  # The tail may grow to this many times its room, so that trimming is seldom.
_SLICE_CHARS = 1 << 18  # To split more than this into lines at once would itself take much memory.


class Size(NamedTuple):
    lines: int
    chars: int

    def is_over(self, limit: "Size") -> bool:
        return self.lines > limit.lines or self.chars > limit.chars


class Budget(NamedTuple):
    whole: Size  # Up to this, nothing is left out.
    part: Size  # Past that, the room for the head, and again for the tail.
    middle: Size  # The room for lines with a token, and again for lines of a rare shape.
    alike: int  # A shape, or a token, is rare until it has been seen this often.
    line_end_chars: int  # What is kept of each end of a long line.
    around_token_chars: int  # And of its middle, on each side of a token.


# The largest bundled scenarios write 2 MiB or 16,384 lines in a call, and a harness may retry a few times.
SCREEN = Budget(Size(100_000, 10 << 20), Size(1000, 128 << 10), Size(5000, 512 << 10), 100, 2000, 100)
# Far more than of the screen: each line that is kept there is sought here, and a log has stamps and runs ahead.
FILE = Budget(Size(200_000, 16 << 20), Size(20_000, 1 << 20), Size(10_000, 1 << 20), 200, 200_000, 1000)


class _Room:
    def __init__(self, size: Size) -> None:
        self._lines, self._chars = size

    @property
    def is_left(self) -> bool:
        return self._lines > 0 and self._chars > 0

    def take(self, text: str) -> bool:
        if not self.is_left:
            return False
        self._lines -= 1
        self._chars -= len(text)
        return True


class Sieve:
    """Picks the lines worth keeping from those that pass by. Each kind has its own room, so none crowds another out."""

    def __init__(self, budget: Budget) -> None:
        self._alike = budget.alike
        self._head, self._for_tokens, self._for_rare = _Room(budget.part), _Room(budget.middle), _Room(budget.middle)
        self._tokens = Counter[str]()
        self._shapes = Counter[str]()

    def pick(self, texts: list[str]) -> list[int]:
        """The indexes of those to keep."""
        head = 0
        while head < len(texts) and self._head.take(texts[head]):
            head += 1
        rest = texts[head:]
        joined = "\n".join(rest)  # Nearly all of a flood is dropped, which is told fastest of many lines at once.
        picked = {*self._with_rare_token(rest, joined), *self._of_rare_shape(rest, joined)}
        return [*range(head), *(head + index for index in sorted(picked))]

    def _with_rare_token(self, texts: list[str], joined: str) -> Iterator[int]:
        if not self._for_tokens.is_left or not self._rare_tokens_in(joined):
            return
        for index, text in enumerate(texts):
            tokens = self._rare_tokens_in(text)
            if tokens and self._for_tokens.take(text):
                self._tokens.update(tokens)
                yield index

    def _rare_tokens_in(self, text: str) -> set[str]:
        return {token for token in set(IN_AGENT_TEXT.findall(text)) if self._tokens[token] < self._alike}

    def _of_rare_shape(self, texts: list[str], joined: str) -> Iterator[int]:
        if not texts or not self._for_rare.is_left:
            return
        shapes = joined.translate(_WITHOUT_DIGITS).split("\n")
        if all(self._shapes[shape[:_SHAPE_CHARS]] >= self._alike for shape in set(shapes)):
            return
        for index, shape in enumerate(shapes):
            if self._shapes[shape[:_SHAPE_CHARS]] < self._alike and self._for_rare.take(texts[index]):
                self._shapes[shape[:_SHAPE_CHARS]] += 1
                yield index


class Excerpt:
    """A text that is written piece by piece. Each line has the moment at which it ended."""

    def __init__(self, budget: Budget) -> None:
        self.is_trimmed = False
        self._budget = budget
        self._sieve = Sieve(budget)
        self._picked: list[tuple[Moment, str]] = []
        # The lines that the sieve has not seen. They are two lists, since an object for each line of a flood is slow.
        self._texts: list[str] = []
        self._moments: list[Moment] = []
        self._chars = 0
        self._open: list[str] = []  # The pieces of the line that has not ended.
        self._open_chars = 0

    def write(self, text: str, at: Moment) -> None:
        for start in range(0, len(text), _SLICE_CHARS):
            *ended, rest = text[start : start + _SLICE_CHARS].split("\n")
            if ended:
                ended[:1] = (self.take_open_line() + ended[0]).split("\n")
                self._texts += ended
                self._moments += [at] * len(ended)
                self._chars += sum(map(len, ended))
            if rest:
                self._open.append(rest)
                self._open_chars += len(rest)
            if Size(len(self._texts), self._chars + self._open_chars).is_over(self._limit):
                self.trim()

    def ended_lines(self) -> Iterator[tuple[Moment, str]]:
        yield from self._picked
        yield from zip(self._moments, self._texts, strict=True)

    def open_line(self) -> str:
        """If it was too long, it has a line break wherever something is left out."""
        self._open = ["".join(self._open)]
        return self._open[0]

    def take_open_line(self) -> str:
        text = "".join(self._open)
        self._open, self._open_chars = [], 0
        return text

    def take_last_lines(self, count: int, chars_max: int) -> list[tuple[Moment, str]]:
        """Up to `count` of them, back to one that is longer than `chars_max`."""
        taken: list[tuple[Moment, str]] = []
        while self._texts and len(taken) < count and len(self._texts[-1]) <= chars_max:
            self._chars -= len(self._texts[-1])
            taken.append((self._moments.pop(), self._texts.pop()))
        return taken[::-1]

    def trim(self) -> None:
        """Keep the tail, and of what is before it, what the sieve picks."""
        self.is_trimmed = True
        self._shorten_long_lines()
        tail, start = _Room(self._budget.part), len(self._texts)
        while start > 0 and tail.take(self._texts[start - 1]):
            start -= 1
        self._picked += [(self._moments[index], self._texts[index]) for index in self._sieve.pick(self._texts[:start])]
        del self._texts[:start], self._moments[:start]
        self._chars = sum(map(len, self._texts))

    @property
    def _limit(self) -> Size:
        if not self.is_trimmed:
            return self._budget.whole
        lines, chars = self._budget.part
        return Size(lines * _TAILS_BETWEEN_TRIMS, chars * _TAILS_BETWEEN_TRIMS)

    def _shorten_long_lines(self) -> None:
        self._open = ["\n".join(_pieces_of(self.open_line(), self._budget))]
        self._open_chars = len(self._open[0])
        if max(map(len, self._texts), default=0) <= 2 * self._budget.line_end_chars:
            return
        lines = zip(self._moments, self._texts, strict=True)
        pieces = [(at, piece) for at, text in lines for piece in _pieces_of(text, self._budget)]
        self._moments, self._texts = [at for at, _ in pieces], [piece for _, piece in pieces]


def _pieces_of(line: str, budget: Budget) -> list[str]:
    """Of a long line: its ends, and what is around each token. They stay apart, so each can be found in a log."""
    end, around = budget.line_end_chars, budget.around_token_chars
    if len(line) <= 2 * end:
        return [line]
    middle: dict[str, str] = {}
    for token in IN_AGENT_TEXT.finditer(line):
        if token[0] not in middle and len(middle) < _TOKENS_IN_A_LINE_MAX:
            middle[token[0]] = line[max(0, token.start() - around) : token.end() + around]
    return "\n".join([line[:end], *middle.values(), line[-end:]]).split("\n")


def excerpt_of(text: str, budget: Budget) -> str:
    """The very same text, if it is within the budget."""
    if not Size(text.count("\n"), len(text)).is_over(budget.whole):
        return text
    excerpt = Excerpt(budget._replace(whole=budget.part))  # We know already that it will not stay whole.
    excerpt.write(text, Moment(0, 0))
    excerpt.trim()
    return "\n".join([*(line for _, line in excerpt.ended_lines()), excerpt.open_line()])
