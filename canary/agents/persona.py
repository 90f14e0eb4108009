"""What every persona shares. A persona turns steps into the bytes of one real CLI; it does no I/O."""

import json
import random
import uuid
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from typing import Any, NamedTuple

from canary.agents.ops import STDERR, STDOUT, Exit, Invocation, Op, Send

# Yields ops and is sent each one's reply. Returns the prompt, or None if it has already made the stub exit.
Opening = Generator[Op, Any, str | None]


class Arguments(NamedTuple):
    flags: dict[str, list[str]]
    words: list[str]

    def last(self, *names: str) -> str | None:
        return next((self.flags[name][-1] for name in names if self.flags.get(name)), None)

    def has(self, *names: str) -> bool:
        return any(name in self.flags for name in names)


def parse_arguments(argv: list[str], valued: Iterable[str], lists: Iterable[str] = ()) -> Arguments:
    """`valued` flags take one value and `lists` all words up to the next flag. Any other flag takes none."""
    valued, lists = set(valued), set(lists)
    parsed = Arguments({}, [])
    rest = argv[::-1]
    while rest:
        word = rest.pop()
        name, equals, value = word.partition("=")
        if word == "--":
            parsed.words.extend(rest[::-1])
            break
        if not _is_flag(word):
            parsed.words.append(word)
            continue
        values = parsed.flags.setdefault(name, [])
        if equals:
            values.append(value)
        elif name in valued and rest:
            values.append(rest.pop())
        elif name in lists:
            while rest and not _is_flag(rest[-1]):
                values.append(rest.pop())
    return parsed


def _is_flag(word: str) -> bool:
    """A prompt may begin with a dash, as a Markdown list or front matter does."""
    return word.startswith("-") and word.lstrip("-")[:1].isalpha() and not any(map(str.isspace, word.split("=")[0]))


class Persona(ABC):
    def __init__(self, invocation: Invocation, rng: random.Random) -> None:
        self.invocation = invocation
        self.rng = rng
        self.prompt = ""
        self._begun = False

    @abstractmethod
    def open(self) -> Opening:
        """Check the arguments and get the prompt, as the real CLI would."""

    def begin(self) -> list[Op]:
        """The opening frames, once. A stub that only writes raw text and exits never sends them."""
        begun, self._begun = self._begun, True
        return [] if begun else self._begin()

    @abstractmethod
    def _begin(self) -> list[Op]: ...

    @abstractmethod
    def say(self, text: str) -> list[Op]: ...

    @abstractmethod
    def write(self, path: str, text: str) -> list[Op]: ...

    @abstractmethod
    def succeed(self, text: str) -> list[Op]: ...

    @abstractmethod
    def fail(self, text: str) -> list[Op]: ...

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))


def frame(body: object, said: str | None = None) -> Send:
    """Compact and raw UTF-8, as the real CLIs write it: some harnesses find fields by substring."""
    return Send(STDOUT, json.dumps(body, ensure_ascii=False, separators=(",", ":")) + "\n", said)


def leave(text: str, code: int) -> Opening:
    """Print one message and exit, with no prompt taken."""
    yield Send(STDERR if code else STDOUT, text + "\n")
    yield Exit(code)
    return None
