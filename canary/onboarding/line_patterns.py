"""Regexes for one of a harness's lines, that will also match it with another number, task, time or cause."""

import itertools
import re

from canary.onboarding.draft import escaped
from canary.reading.own_lines import OwnLine
from canary.reading.wording import STAMP, reads_as_failure, reads_as_success
from canary.text.tokens import ANY_TOKEN, TASK_PROMPT

_TOKEN = re.compile(rf"{ANY_TOKEN}|\w+|\s+|.")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_TAGS = re.compile(r"(?:[\s\0]*\[[^\]]*\])*")
_VARIES = "\0"
_ANY, _NUMBER, _SPACE = ".*", r"\d+", " +"


def patterns_for(own: OwnLine) -> list[str]:
    """The shortest first: up to its verdict, and then all that is the harness's own."""
    pieces = _pieces(own)
    is_word = [piece not in (_ANY, _NUMBER, _SPACE) and _is_one_of(text, own) for text, piece in pieces]
    if not any(is_word):
        return []
    first, last = is_word.index(True, _after_its_tags(pieces, is_word)), len(is_word) - is_word[::-1].index(True)
    word_ends = [end for end in range(first + 1, last) if is_word[end - 1]]
    ends = [end for end in word_ends if _ends_a_verdict(pieces, first, end)]
    # Where a sign is the whole verdict, the rest of the line is detail, which a faster or slower call may not get.
    ends = ends or [end for end in word_ends if _ends_a_sign_and_a_word(pieces, first, end)]
    patterns = [_joined([piece for _, piece in pieces[first:end]]) for end in (*ends[:1], last)]
    whole_line = _joined([piece for _, piece in pieces])
    return list(dict.fromkeys([*patterns, f"^{whole_line}$"]))


def _after_its_tags(pieces: list[tuple[str, str]], is_word: list[bool]) -> int:
    """A logger's `[ERROR] [main]` stands before other lines too. It is left out if the rest is a verdict by itself."""
    text = "".join(token for token, _ in pieces)
    tags = _TAGS.match(text)
    assert tags
    ends = itertools.accumulate(len(token) for token, _ in pieces)
    count = sum(end <= tags.end() for end in ends)
    return count if any(is_word[count:]) and _ends_a_verdict(pieces, count, len(pieces)) else 0


def _pieces(own: OwnLine) -> list[tuple[str, str]]:
    """Each token of the line, with the regex that stands for it."""
    text = TASK_PROMPT.sub(_VARIES, STAMP.sub(_VARIES, own.line.text))
    left = list(own.shape.words)  # In order, so that an agent's `error` is not taken for the harness's.
    pieces = []
    for token in _TOKEN.findall(text):
        words = _words_of(token)
        if token.isdigit():
            pieces.append((token, _NUMBER))
        elif token.isspace():
            pieces.append((token, _SPACE))
        elif words and left[: len(words)] == words:
            pieces.append((token, escaped(token)))
            del left[: len(words)]
        elif token == _VARIES or token[0].isalnum() or not token.isascii():
            pieces.append((token, _ANY))
        else:
            pieces.append((token, escaped(token)))
    return pieces


def _words_of(token: str) -> list[str]:
    return _HUMP.sub(" ", token).lower().split()


def _is_one_of(token: str, own: OwnLine) -> bool:
    return any(word in own.shape.words for word in _words_of(token))


def _ends_a_verdict(pieces: list[tuple[str, str]], first: int, end: int) -> bool:
    """A sign such as ✓ is a verdict too, but alone it would also match the harness's other lines."""
    text = "".join(token for token, _ in pieces[first:end])
    words = re.findall(r"[^\W\d]+", text)
    verdict = " ".join(words)
    return len(words) > 1 and (reads_as_failure(verdict) or reads_as_success(verdict))


def _ends_a_sign_and_a_word(pieces: list[tuple[str, str]], first: int, end: int) -> bool:
    """As in `✓ Working`."""
    sign, *rest = (token for token, _ in pieces[first:end])
    is_verdict = not sign[0].isalnum() and (reads_as_failure(sign) or reads_as_success(sign))
    return is_verdict and any(token.isalpha() for token in rest)


def _joined(pieces: list[str]) -> str:
    """What stands between two things that vary may vary too."""
    pattern, waiting = "", ""  # `waiting`: the signs and spaces since the last thing that varied.
    for piece in pieces:
        if piece == _ANY:
            pattern, waiting = (pattern if pattern.endswith(_ANY) else pattern + _ANY), ""
        elif pattern.endswith(_ANY) and (piece in (_NUMBER, _SPACE) or not re.search(r"[^\W\d]|[^\x00-\x7f]", piece)):
            waiting += piece
        else:
            pattern, waiting = pattern + (" " if waiting.endswith(_SPACE) else "") + piece, ""
    # A duration may have a fraction or none.
    return re.sub(r"\\d\+\\\.\\d\+", r"[\\d.]+", pattern)
