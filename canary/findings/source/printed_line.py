"""Finds the line of source that prints a line of the screen: that whose strings hold most of its text."""

import functools
import itertools
import re
from collections.abc import Iterator

from canary.findings.place import Clue
from canary.findings.source.files import SourceFile
from canary.findings.source.hits import Hit, hits_of, the_best

# What stands in a string for something else: a value in any of our languages, an escape, or a tag for a colour.
_PLACEHOLDER = re.compile(
    r"\$?\{(?:[^{}]|\{[^{}]*\})*\}|\$\((?:[^()]|\([^()]*\))*\)|\$[\w?@*#]+|%[-+#0-9.]*[a-zA-Z]"
    r"|\\(?:033|e|x1[bB]|u001[bB])\[[\d;]*m|\\(?:u\{?\w{4,5}\}?|x\w\w|.)|\[/?[a-z][a-z_ ]*\]|\[/\]"
)
_CUT_PLACEHOLDER = re.compile(r"^[^{(]*\}|\$?\{.*|\$\(.*")  # A quote inside it has ended the string, as we see it.
_UNQUOTED = re.compile(r"""\b(?:echo|printf) +(?:-\w+ +)*([^"';|&>]+)""")
# The string is looked for in some text, and not printed.
_COMPARES = re.compile(r"(?:[!=]==?|\b(?:grep(?: -\w+)*|case|includes|[sS]tarts_?[wW]ith|[cC]ontains))[ (]*$")
_WORD = re.compile(r"[^\W\d_]+")
_COMMENT = re.compile(r"\s(?:#|//) ")
_WORDS_SOUGHT = 8
_HITS_MAX = 30_000  # Words that are so common tell no line from another, and take seconds to weigh.
_SHARE_MIN = 0.5  # Of the line's own words. A logger's prefix, or a name, may come from elsewhere.
_LINE_CHARS_MAX = 2000


def printing_line(clue: Clue, files: list[SourceFile]) -> Hit | None:
    own = [word for word in dict.fromkeys(clue.own_words) if word.isalpha()]
    spellings = dict.fromkeys(word for word in _WORD.findall(clue.printed[:_LINE_CHARS_MAX]) if word.lower() in own)
    if not spellings:
        return None
    # A line that has enough of the words has one of their longer half.
    longest = sorted(spellings, key=len, reverse=True)[: min(len(spellings) // 2 + 1, _WORDS_SOUGHT)]
    sought = re.compile(rf"(?:{'|'.join(longest)})\b")
    printed = " ".join(clue.printed[:_LINE_CHARS_MAX].split())

    @functools.cache
    def score(source: str) -> int:
        pieces = [piece for text in _strings_in(source) for piece in _pieces_if_printed(text, printed)]
        words = {word.lower() for piece in pieces for word in _WORD.findall(piece)}.intersection(own)
        if not words or len(words) < _SHARE_MIN * len(own):
            return 0
        # A string that is one bare word fits by chance, unless the line has no other.
        if len(words) < min(2, len(own)) and all(piece.isalpha() for piece in pieces):
            return 0
        return sum(map(len, set(pieces)))

    hits = list(itertools.islice(hits_of(sought, files), _HITS_MAX))
    if len(hits) == _HITS_MAX:
        return None
    scored = (hit._replace(score=score(_without_comment(hit.around))) for hit in hits)
    return the_best(hit for hit in scored if hit.score)


def _without_comment(source: str) -> str:
    """One at its end, outside any string."""
    for comment in _COMMENT.finditer(source):
        code = source[: comment.start()]
        if all(code.count(quote) % 2 == 0 for quote in "\"'`"):
            return code
    return source


def _strings_in(source: str) -> Iterator[str]:
    """All that lies between two quotes of a kind. So strings may nest, and the code between two rarely fits."""
    for quote in "\"'`":
        pairs = itertools.pairwise(source.split(quote)[:-1])
        yield from (text for before, text in pairs if not _COMPARES.search(before))
    yield from _UNQUOTED.findall(source)


def _pieces_if_printed(text: str, printed: str) -> list[str]:
    """Its fixed parts, if the line has them all, in order and as whole words."""
    fixed = _CUT_PLACEHOLDER.sub("\0", _PLACEHOLDER.sub("\0", text))
    pieces = [piece for part in fixed.split("\0") if (piece := " ".join(part.split()))]
    position = 0
    for piece in pieces:
        position = printed.find(piece, position)
        if position < 0 or (piece[0].isalpha() and printed[position - 1 : position].isalpha()):
            return []
        position += len(piece)
    return pieces
