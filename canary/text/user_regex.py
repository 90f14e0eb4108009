"""Applies a regex that a user wrote, and stops one that backtracks without end.

Users write for Python's `re`, which cannot be stopped. The `regex` package can, by a limit on CPU time, so load cannot
trip it. It reads a few things otherwise than `re` does, so each pattern is first spelled out for it.
"""

import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from canary.errors import InputError
from canary.text.plain import shorten

if TYPE_CHECKING:
    import regex

    Match = regex.Match[str]

T = TypeVar("T")

_SEARCH_S_MAX = 2.0
_EXTRA_S_A_CHAR = 2e-6  # A sound pattern may take this long over each character of a big screen.

# To `regex`, the mark that follows many an emoji is part of a word, and a separator of records is no space.
_WORD = r"[\p{L}\p{N}_]"
_CLASSES = {r"\w": _WORD, r"\W": r"[^\p{L}\p{N}_]", r"\s": r"[\s\x1c-\x1f]", r"\S": r"[^\s\x1c-\x1f]"}
_EDGES = {
    r"\b": f"(?:(?<!{_WORD})(?={_WORD})|(?<={_WORD})(?!{_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}
# An escape, a set, or a brace that begins no repeat: `regex` would take `x{d}` for an inexact match.
_PART = re.compile(r"\\N\{.*?\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(?!\d*,?\d*\})", re.DOTALL)
_MEMBER_OR_RANGE = re.compile(r"(\\.|.)(?:-(\\.|.))?", re.DOTALL)
# Plain words at a pattern's start, but for a last letter that a repeat makes optional.
_OPENING = re.compile(r"\^?((?:[\w :](?![*?{]|\(\?#))*)")


class RegexTooSlow(InputError):
    """Whoever knows where `source` was written adds that."""

    def __init__(self, source: str, limit_s: float) -> None:
        super().__init__(
            f"the regex '{shorten(source)}' backtracks too much, so one search was stopped after {limit_s:.0f} s. "
            "Rewrite it without a repeat inside a repeat, such as (\\w+ ?)+, and without a leading .*"
            " that is tried at every character."
        )
        self.source = source


class UserRegex:
    def __init__(self, source: str, multiline: bool) -> None:
        import regex  # Most commands apply no regex, and need not wait for this.

        self.source = source
        # Version 1 has sets in sets. Without `f` it folds case as `re` does.
        spelled_out = "(?V1-f)" + _PART.sub(_spell_out, source)
        self._pattern = regex.compile(spelled_out, regex.MULTILINE if multiline else 0)
        self.dot_spans_lines = bool(self._pattern.flags & regex.DOTALL)
        # A search with a limit takes four times as long as one of `re`, and most lines lack a pattern's first words.
        opening = _OPENING.match(source)
        self._opening = opening[1] if opening and "|" not in _PART.sub("", source) else ""

    def search(self, text: str) -> "Match | None":
        if self._opening not in text:
            return None
        return self._in_time(text, lambda limit_s: self._pattern.search(text, timeout=limit_s))

    def match(self, text: str) -> "Match | None":
        if not text.startswith(self._opening):
            return None
        return self._in_time(text, lambda limit_s: self._pattern.match(text, timeout=limit_s))

    def find_all(self, text: str) -> "list[Match]":
        return self._in_time(text, lambda limit_s: list(self._pattern.finditer(text, timeout=limit_s)))

    def replace_all(self, text: str, replacement: str) -> tuple[str, int]:
        """The new text, and the number of matches. `replacement` is taken as it is."""
        return self._in_time(text, lambda limit_s: self._pattern.subn(lambda _: replacement, text, timeout=limit_s))

    def _in_time(self, text: str, apply: Callable[[float], T]) -> T:
        limit_s = _SEARCH_S_MAX + len(text) * _EXTRA_S_A_CHAR
        try:
            return apply(limit_s)
        except TimeoutError:
            raise RegexTooSlow(self.source, limit_s) from None


@functools.lru_cache(1024)
def compiled(source: str, *, multiline: bool) -> UserRegex:
    """With `multiline`, `^` and `$` fit at each line."""
    return UserRegex(source, multiline)


def search(source: str, text: str, *, multiline: bool = False) -> "Match | None":
    return compiled(source, multiline=multiline).search(text)


def _spell_out(found: re.Match[str]) -> str:
    part = found[0]
    if part == "{":
        return r"\{"
    if part.startswith("["):
        opening = "[^" if part.startswith("[^") else "["
        return opening + _MEMBER_OR_RANGE.sub(_spell_out_in_a_set, part[len(opening) : -1]) + "]"
    return _CLASSES.get(part) or _EDGES.get(part) or part


def _spell_out_in_a_set(found: re.Match[str]) -> str:
    """`regex` would take `[:alpha:]` for a set in the set, and a doubled `|`, `&`, `~` or `-` for an operator."""
    ends = filter(None, found.groups())
    return "-".join("\\" + end if end in "[]|&~-" else _CLASSES.get(end, end) for end in ends)


def argv_has(regex: str, program: str, argv: list[str]) -> bool:
    """In the arguments, joined by spaces. So that `^` may stand before either, also with the program's name first."""
    return any(search(regex, " ".join(words)) for words in (argv, [program, *argv]))


def env_has(regex: str, env: dict[str, str]) -> bool:
    """In one variable, written as `NAME=value`."""
    return any(search(regex, f"{name}={value}") for name, value in env.items())
