"""Compares text across a terminal, a JSON file and a log, which each spell it in their own way."""

import functools
import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")
# `re` skips quickly to a match only if the pattern's first character is not repeated. So none starts with a `+`.
_SPELLED = re.compile(r"\\\\*(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[nrtbf])")
_CONTROL_PICTURE = re.compile("[\u2400-\u241f]")
_INVISIBLE_IN_ASCII = bytes(range(0x20)) + b" \\\x7f"
_INVISIBLE_PAST_ASCII = re.compile("[\\s\x80-\x9f\u202a-\u202e\u2066-\u2069\u2500-\u259f\ufffd\U00010000-\U0010ffff]")
_LONG_CHARS, _HUGE_CHARS = 1 << 10, 1 << 19
_SHARED_WORDS_MIN = 0.5  # Of two prompts that ask for the same.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def without_escapes(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub("", text)


def plain(text: str) -> str:
    """Without spacing, box drawing, colours and escapes: a token that a wrap has split is whole again."""
    if len(text) < _LONG_CHARS:
        return _plain(text)
    return _plain_of_long(text) if len(text) < _HUGE_CHARS else _plain_of_huge(text)


def _plain(text: str) -> str:
    if not text.isascii():
        text = _CONTROL_PICTURE.sub(_control_character, text)
    if "\\" in text:
        text = _SPELLED.sub(_unspell, text)
    if "\x1b" in text:
        text = without_escapes(text)
    # Bytes are deleted many times as fast as characters. The encoding also drops half a surrogate pair.
    text = text.encode(errors="ignore").translate(None, _INVISIBLE_IN_ASCII).decode()
    return text if text.isascii() else _INVISIBLE_PAST_ASCII.sub("", text)


# Several checks compare the same long transcripts. A cache keeps its texts alive, so it holds few of the largest.
_plain_of_long = functools.lru_cache(maxsize=32)(_plain)
_plain_of_huge = functools.lru_cache(maxsize=2)(_plain)


def _unspell(match: re.Match[str]) -> str:
    if digits := match[1] or match[2]:
        return chr(int(digits, 16))
    return "\n"


def _control_character(picture: re.Match[str]) -> str:
    return chr(ord(picture[0]) - 0x2400)


def inert(text: str) -> str:
    """One line that is safe in a terminal and in XML, with its control characters spelled out."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def shorten(text: str, chars: int = 200) -> str:
    return text if len(text) <= chars else f"{text[: chars // 2]} … {text[-chars // 2 :]}"


def count_of(count: int, noun: str) -> str:
    """`1 case`, `2 cases`."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def are_alike(prompt: str, other: str) -> bool:
    """Whether two prompts ask for the same: a loop's prompts differ only in a task, a count or a quoted error."""
    words, other_words = _words_in(prompt), _words_in(other)
    return len(words & other_words) >= _SHARED_WORDS_MIN * len(words | other_words)


def is_built_on(prompt: str, other: str) -> bool:
    """Whether a prompt has much of another in it, whatever it adds."""
    other_words = _words_in(other)
    return len(_words_in(prompt) & other_words) >= _SHARED_WORDS_MIN * len(other_words)


def _words_in(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+", text))


def duration(seconds: float) -> str:
    """In the largest unit of which it has two."""
    for unit_s, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * unit_s:
            return f"{round(seconds / unit_s, 1):g} {unit}"
    return f"{round(seconds, 1):g} s"


def elapsed(ms: int) -> str:
    """As `12.34s`, and from a thousand seconds on as `0:30:00`."""
    seconds = ms // 1000
    return f"{ms / 1000:.2f}s" if seconds < 1000 else f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
