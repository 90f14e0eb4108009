"""Regexes for one of a harness's lines, that will also match it with another number, task, time or cause."""

import itertools
import re
from typing import NamedTuple

from canary.onboarding.draft import escaped
from canary.reading.own_lines import OwnLine, words_apart
from canary.reading.wording import STAMP, reads_as_a_verdict
from canary.text.tokens import ANY_TOKEN, TASK_PROMPT

_TOKEN = re.compile(rf"{ANY_TOKEN}|\w+|\s+|.")
_TAGS = re.compile(r"(?:[\s\0]*\[[^\]]*\])*")
_VARIES = "\0"
_ANY, _NUMBER, _SPACE = ".*", r"\d+", " +"


class _Piece(NamedTuple):
    text: str
    pattern: str
    is_own_word: bool = False


def patterns_for(own: OwnLine, statuses: dict[str, str]) -> list[str]:
    """The shortest first: up to its verdict, then all that is the harness's own, and then the whole line.

    `statuses` are the numbers that say how the call went, each with its value after a healthy one. They are words.
    """
    pieces = _pieces(own)
    for number, healthy in statuses.items():
        last = max((index for index, piece in enumerate(pieces) if piece.text == number), default=None)
        if last is not None:
            pattern = rf"{number}\b" if number == healthy else rf"(?!{healthy}\b)\d+"
            pieces[last] = _Piece(number, pattern, is_own_word=True)
    untagged = _without_tags(pieces)
    words = [index for index, piece in enumerate(untagged) if piece.is_own_word]
    if not words:
        return []
    *shorter, own_part = (untagged[words[0] : last + 1] for last in words)
    # Where a sign is the whole verdict, the rest of the line is detail, which a faster or slower call may not get.
    verdicts = list(filter(_is_a_verdict, shorter)) or list(filter(_is_a_sign_and_a_word, shorter))
    return list(dict.fromkeys([*map(_joined, verdicts[:1]), _joined(own_part), f"^{_joined(pieces)}$"]))


def _without_tags(pieces: list[_Piece]) -> list[_Piece]:
    """A logger's `[ERROR] [main]` stands before other lines too. It is left out if the rest is a verdict by itself."""
    tags = _TAGS.match("".join(piece.text for piece in pieces))
    assert tags
    ends = itertools.accumulate(len(piece.text) for piece in pieces)
    rest = [piece for piece, end in zip(pieces, ends, strict=True) if end > tags.end()]
    return rest if any(piece.is_own_word for piece in rest) and _is_a_verdict(rest) else pieces


def _pieces(own: OwnLine) -> list[_Piece]:
    text = TASK_PROMPT.sub(_VARIES, STAMP.sub(_VARIES, own.line.text))
    left = list(own.shape.words)  # In order, so that an agent's `error` is not taken for the harness's.
    pieces = []
    for token in _TOKEN.findall(text):
        words = words_apart(token).lower().split()
        if token.isdigit():
            pieces.append(_Piece(token, _NUMBER))
        elif token.isspace():
            pieces.append(_Piece(token, _SPACE))
        elif words and left[: len(words)] == words:
            pieces.append(_Piece(token, escaped(token), is_own_word=True))
            del left[: len(words)]
        elif token == _VARIES or token[0].isalnum() or not token.isascii():
            pieces.append(_Piece(token, _ANY))
        else:
            pieces.append(_Piece(token, escaped(token)))
    return pieces


def _is_a_verdict(pieces: list[_Piece]) -> bool:
    """A sign such as ✓ is a verdict too, but alone it would also match the harness's other lines."""
    words = re.findall(r"[^\W\d]+", "".join(piece.text for piece in pieces))
    return len(words) > 1 and reads_as_a_verdict(" ".join(words))


def _is_a_sign_and_a_word(pieces: list[_Piece]) -> bool:
    """As in `✓ Working`."""
    sign, *rest = (piece.text for piece in pieces)
    return not sign[0].isalnum() and reads_as_a_verdict(sign) and any(token.isalpha() for token in rest)


def _joined(pieces: list[_Piece]) -> str:
    """What stands between two things that vary may vary too."""
    pattern, gap = "", ""  # `gap`: the signs and spaces since the last thing that varied.
    for piece in pieces:
        if piece.pattern == _ANY:
            pattern, gap = pattern.removesuffix(_ANY) + _ANY, ""
        elif pattern.endswith(_ANY) and _is_filler(piece):
            gap += piece.pattern
        else:
            space = " " if gap.endswith(_SPACE) else ""
            pattern, gap = pattern + space + piece.pattern, ""
    # A duration may have a fraction or none.
    return re.sub(r"\\d\+\\\.\\d\+", r"[\\d.]+", pattern)


def _is_filler(piece: _Piece) -> bool:
    """A number, a space or a sign of ASCII."""
    return piece.pattern in (_NUMBER, _SPACE) or not re.search(r"[^\W\d]|[^\x00-\x7f]", piece.pattern)
