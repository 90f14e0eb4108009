"""Reads a stub's command line by the flags that the real CLI has."""

import functools
from typing import NamedTuple


class Flags(NamedTuple):
    """Each is a text of names, with spaces between them."""

    valued: str = ""  # These take the next word, whatever it is.
    optional: str = ""  # These take the next word, unless it is a flag.
    lists: str = ""  # These take all words up to the next flag.
    switches: str = ""

    @property
    def names(self) -> list[str]:
        return " ".join(self).split()

    def includes(self, name: str) -> bool:
        return any(name in _names(text) for text in self)


class Arguments(NamedTuple):
    flags: dict[str, list[str]]
    words: list[str]
    dashed_words: list[str]  # Those of the words that start with a dash, which a real CLI takes for a wrong flag.
    lacking_value: list[str]  # A flag that needs a value, and is the last word.

    def last(self, *names: str) -> str | None:
        for name in names:
            if values := self.flags.get(name):
                return values[-1]
        return None

    def has(self, *names: str) -> bool:
        return not self.flags.keys().isdisjoint(names)

    def wrong_choice(self, choices: dict[str, str]) -> tuple[str, str] | None:
        """The first flag whose value is not among its choices, and that value."""
        for name, allowed in choices.items():
            for value in self.flags.get(name, []):
                if value not in allowed.split():
                    return name, value
        return None


def parse_arguments(argv: list[str], known: Flags) -> Arguments:
    """A flag that is not known takes no value."""
    parsed = Arguments({}, [], [], [])
    rest = argv[::-1]
    while rest:
        word = rest.pop()
        if word == "--":
            parsed.words.extend(rest[::-1])
            break
        if joined := _short_flags_in(word, known):
            rest += joined[::-1]
        elif _is_flag(word):
            _take_flag(parsed, word, rest, known)
        else:
            parsed.words.append(word)
            if word.startswith("-") and word != "-":
                parsed.dashed_words.append(word)
    return parsed


def _take_flag(parsed: Arguments, word: str, rest: list[str], known: Flags) -> None:
    name, equals, value = word.partition("=")
    values = parsed.flags.setdefault(name, [])
    if equals:
        values.append(value)
    elif name in _names(known.valued):
        if rest:
            values.append(rest.pop())
        else:
            parsed.lacking_value.append(name)
    elif name in _names(known.optional):
        if rest and not rest[-1].startswith("-"):
            values.append(rest.pop())
    elif name in _names(known.lists):
        while rest and not _is_flag(rest[-1]):
            values.append(rest.pop())


def _short_flags_in(word: str, known: Flags) -> list[str]:
    """`-pc` is `-p -c`, and `-mopus` is `-m opus`. Empty for any other word."""
    first, tail = word[:2], word[2:]
    if not (word.startswith("-") and tail) or tail.startswith("="):
        return []
    if first in _names(known.valued):
        return [first, tail]
    if first in _names(known.switches) and all(known.includes(f"-{letter}") for letter in tail):
        return [first, f"-{tail}"]
    return []


@functools.cache
def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _is_flag(word: str) -> bool:
    """A Markdown list or front matter starts with a dash too."""
    return word.startswith("-") and word.lstrip("-")[:1].isalpha() and not any(map(str.isspace, word.split("=")[0]))
