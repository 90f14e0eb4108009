"""The harness's own lines, in a form in which two runs can be compared."""

import functools
import re
from collections.abc import Collection
from typing import NamedTuple

from canary.history import History, Line, Moment
from canary.reading.agent_text import AgentText
from canary.reading.wording import ORDINAL, STAMP, reads_as_failure
from canary.text.tokens import TASK_PROMPT, task_numbers_in

_PATH = re.compile(r"[\w.~@-]*(?:/[\w.@*-]*[^\W\d][\w.@*-]*)+/?")
_NAME = re.compile(r"[\w.-]*\w")
_PLACE = re.compile(r"^\d+[-_]")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_WORD_OR_SIGN = re.compile(r"[^\W_]+|[✓✔✅☑🎉✗✘✖✕❌⛔🚫💥⚠]")
_WORD = re.compile(r"\w+")
# Not a part of a name, a decimal, a time or a date, and not an amount of something, as in `3 s` or `2 files`.
_BARE_NUMBER = re.compile(r"(?<![\w.$])(?<!\d[:/-])\d{1,9}(?!\w|[.:/-]\d| ?[^\W\d]|%)")


class Shape(NamedTuple):
    """What stays of a line when times, counts, paths and ids are masked. `0 failed` is not the shape of `2 failed`."""

    words: tuple[str, ...]
    reads_as_failure: bool


class OwnLine(NamedTuple):
    line: Line
    text: str  # Without the agents' text, stamps, paths, task ids and the iteration's number.
    shape: Shape
    task_ids: frozenset[str]
    ordinal: int | None  # The number of the iteration that it speaks of.
    quotes_an_agent: bool

    @property
    def at(self) -> Moment:
        return self.line.at

    @property
    def numbers(self) -> list[str]:
        """Those that may be a code or a status."""
        return _BARE_NUMBER.findall(self.text)


def words_apart(text: str) -> str:
    """`taskDone` and `task_done` are two words each."""
    return _HUMP.sub(" ", text)


def shown_lines(history: History) -> list[Line]:
    """The latest screen, and what a dashboard showed on the alternate one, in the order in which they appeared."""
    latest = history.snapshots[-1]  # In mid-run, that is a hold's.
    if not history.seen.vanished:
        return latest.lines
    return sorted([*history.seen.vanished, *latest.lines], key=lambda line: line.at)


class OwnLines:
    def __init__(self, history: History, ids: Collection[str]) -> None:
        """`ids` are those of this run and of the run that it is compared with, so that both are masked alike."""
        self._history = history
        self._ids = frozenset(ids)
        self._by_text: dict[str, OwnLine] = {}

    @functools.cached_property
    def agent_text(self) -> AgentText:
        failed = (call.entry for call in self._history.tool_calls if call.entry and call.entry.fails)
        of_tools = [text for entry in failed for text in (entry.stdout, entry.stderr)]
        return AgentText(self._history.calls, self._history.profile.agent.says_done, of_tools)

    @functools.cached_property
    def all(self) -> list[OwnLine]:
        """Those in which some word is the harness's."""
        return [own for line in shown_lines(self._history) if (own := self.of(line)).shape.words]

    def of(self, line: Line) -> OwnLine:
        if line.text not in self._by_text:
            self._by_text[line.text] = self._read(line)
        return self._by_text[line.text]._replace(line=line)

    def ids_in(self, text: str) -> set[str]:
        """By their ids as whole words, or by the tags in their prompts."""
        by_name = self._ids.intersection(map(self._as_id, _NAME.findall(_PATH.sub(" ", text))))
        return {*self._tagged_in(text), *by_name}

    def first_id_in(self, entry: str) -> str | None:
        """The task that an entry of a plan is about. Any that it names after that are its dependencies."""
        if tagged := self._tagged_in(entry):
            return tagged[0]
        return next((name for name in _NAME.findall(entry) if name in self._ids), None)

    def _tagged_in(self, text: str) -> list[str]:
        tasks = self._history.tasks
        return [tasks[number - 1].id for number in task_numbers_in(text) if 0 < number <= len(tasks)]

    def _as_id(self, name: str) -> str:
        """A task that is a file is often called by its place and its id, as in `002-docs`."""
        return name if name in self._ids else _PLACE.sub("", name)

    def _read(self, line: Line) -> OwnLine:
        own = self.agent_text.own_part(line.text, keep=self._ids)
        quotes_an_agent = len(_WORD.findall(own)) < len(_WORD.findall(STAMP.sub(" ", line.text)))
        task_ids = frozenset(self.ids_in(own))
        text = _PATH.sub(" ", TASK_PROMPT.sub(" ", own))
        text = _NAME.sub(lambda name: "" if self._as_id(name[0]) in self._ids else name[0], text)
        ordinal = ORDINAL.search(text)
        text = words_apart(ORDINAL.sub(lambda match: re.sub(r"\d", "", match[0]), text))
        words = tuple(word for word in _WORD_OR_SIGN.findall(text.lower()) if not any(map(str.isdigit, word)))
        number = int(ordinal[1]) if ordinal else None
        return OwnLine(line, text, Shape(words, reads_as_failure(text)), task_ids, number, quotes_an_agent)
