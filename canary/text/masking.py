"""The one masker of the canary: for bundles, reports, and what `init` and `record` write.

It masks by value what is known to be secret, and by shape the rest. What it finds by shape in one place, it then
knows in every other.
"""

import base64
import dataclasses
import functools
import json
import re
import urllib.parse
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from canary.text import secret_shapes
from canary.text.secret_shapes import LONG_WORD, Span

MASK = "[masked]"
BLANK, BLANK_DIGIT = "x", "1"

_VALUE_CHARS_MIN = 8  # A shorter word, such as "true" or "sonnet", would mask ordinary text.
_MIXED_CHARS_MIN = 6  # Of a value that is neither a word nor a number.
_LEARNED_MAX = 1000  # Past so many in one text, the others are masked only where they show their shape.
_PART_CHARS = 12  # So much of a random key is masked by itself, as when a line was cut or wrapped.
_GRAM_CHARS = _PART_CHARS // 2  # Every such part holds one whole piece of a text that is cut into pieces of this size.
_WRAPPED_CHARS_MAX = 256
_KEY = re.compile(r"[\w+=-][\w+/=-]{15,}", re.ASCII)
_GRAM = re.compile(f".{{{_GRAM_CHARS}}}", re.DOTALL)
# What a wrap puts inside a key: space, an escape, the side of a box, or the break between two texts.
_GAP = r"(?:[\s\0\u2500-\u257f]|\\[nrt]|\x1b\[[0-9;]*[A-Za-z])"
_GAP_OR_CHARACTER = re.compile(f"({_GAP})|.", re.DOTALL)
_BLANKS = re.compile(rf"[{BLANK}\s]{{4,}}|{BLANK_DIGIT}{{4,}}")
_BETWEEN_TEXTS = "\0\n"


@dataclass(frozen=True)
class Masker:
    values: frozenset[str] = frozenset()
    private_words: frozenset[str] = frozenset()  # The random words of private files. There may be very many.
    spared: str | None = None  # A regex of what is never masked.

    def knowing(self, values: Iterable[str]) -> Self:
        lines = (line.strip() for value in values for line in value.splitlines())
        new = {line for line in lines if _is_long_enough(line)} - self.values
        return dataclasses.replace(self, values=self.values | new) if new else self

    def sparing(self, pattern: str) -> Self:
        return dataclasses.replace(self, spared=f"{self.spared}|{pattern}" if self.spared else pattern)

    def having_read(self, text: str) -> Self:
        """It then knows the secrets that show in the text. A plain word or a number is one only beside its name."""
        return self._having_found(text, self._spans_by_look(text))

    def mask(self, text: str) -> str:
        return self._with_secrets_replaced(text, lambda _: MASK)

    def blank(self, text: str) -> str:
        """Each character keeps its place, so that a line that was cut or wrapped still matches the whole one."""
        return self._with_secrets_replaced(text, _blanked)

    def blank_each(self, texts: Sequence[str]) -> list[str]:
        """In one pass, so that what one text shows to be secret is masked in all."""
        return cut_like(self.blank(joined(texts)), texts, len(_BETWEEN_TEXTS))

    def spans(self, text: str) -> list[Span]:
        """In order, and apart."""
        by_look = self._spans_by_look(text)
        spans = _merged([*by_look, *self._having_found(text, by_look)._spans_by_value(text)])
        if not (spans and self.spared):
            return spans
        return _without(spans, [match.span() for match in re.finditer(self.spared, text)])

    def _with_secrets_replaced(self, text: str, replacement_for: Callable[[str], str]) -> str:
        pieces, done = [], 0
        for start, end in self.spans(text):
            pieces += [text[done:start], replacement_for(text[start:end])]
            done = end
        return "".join([*pieces, text[done:]])

    def _spans_by_look(self, text: str) -> list[Span]:
        spans = list(secret_shapes.spans_by_shape(text))
        if self.private_words and not self.private_words.isdisjoint(LONG_WORD.findall(text)):
            spans += [word.span() for word in LONG_WORD.finditer(text) if word[0] in self.private_words]
        return spans

    def _having_found(self, text: str, spans: list[Span]) -> Self:
        found = dict.fromkeys(text[start:end] for start, end in spans)
        values = [value for value in found if not (value.isalpha() or value.isdecimal())]
        return self.knowing([one for one in values if not (self.spared and re.search(self.spared, one))][:_LEARNED_MAX])

    def _spans_by_value(self, text: str) -> Iterator[Span]:
        forms, grams = _forms_and_grams(self.values)
        for form in forms:
            start = text.find(form)
            while start >= 0:
                yield start, start + len(form)
                start = text.find(form, start + len(form))
        if not grams or grams.keys().isdisjoint(_GRAM.findall(text)):
            return
        cut_keys = set()
        for key, (start, end) in _parts_in(text, grams):
            yield start, end
            if end - start < len(key) <= _WRAPPED_CHARS_MAX:
                cut_keys.add(key)
        for key in cut_keys:
            yield from (match.span() for match in re.finditer(f"{_GAP}*".join(map(re.escape, key)), text))


def joined(texts: Iterable[str]) -> str:
    return _BETWEEN_TEXTS.join(texts)


def cut_like(text: str, pieces: Iterable[str], between: int = 0) -> list[str]:
    """The text in pieces of the same lengths."""
    cut, start = [], 0
    for piece in pieces:
        cut.append(text[start : start + len(piece)])
        start += len(piece) + between
    return cut


def may_be_blanked(blanked: str, text: str) -> bool:
    """Whether the two differ only where the first is blanked."""
    if len(blanked) != len(text):
        return False
    done = 0
    for run in _BLANKS.finditer(blanked):
        if blanked[done : run.start()] != text[done : run.start()]:
            return False
        done = run.end()
    return blanked[done:] == text[done:]


def _is_long_enough(value: str) -> bool:
    is_plain = value.isalpha() or value.isdecimal()
    return len(value) >= (_VALUE_CHARS_MIN if is_plain else _MIXED_CHARS_MIN)


def _blanked(secret: str) -> str:
    if secret.isdecimal():  # In JSON it must stay a number.
        return BLANK_DIGIT * len(secret)
    return _GAP_OR_CHARACTER.sub(lambda match: match[1] or BLANK, secret)


Grams = dict[str, list[tuple[str, int]]]  # Each short piece of a key, with the keys that have it, and where.


@functools.lru_cache(maxsize=16)
def _forms_and_grams(values: frozenset[str]) -> tuple[set[str], Grams]:
    forms = {form for value in values for form in _forms_of(value)}
    grams: Grams = {}
    for key in {key for value in values for key in _KEY.findall(value) if secret_shapes.looks_random(key)}:
        for at in range(len(key) - _GRAM_CHARS + 1):
            grams.setdefault(key[at : at + _GRAM_CHARS], []).append((key, at))
    return forms, grams


def _forms_of(value: str) -> Iterator[str]:
    """As JSON, a URL, a shell, and Base64 spell it."""
    data = value.encode(errors="replace")
    yield from (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
    yield from (urllib.parse.quote(data, safe=""), urllib.parse.quote_plus(data), value.replace("'", "'\\''"))
    for special in (r"[^\w@%+=:./-]", r'[$`"\\]'):  # As `printf %q` and `declare -p` print it.
        yield re.sub(special, r"\\\g<0>", value)
    for skipped in range(3):  # Base64 spells three bytes at a time, and the value may start at any of them.
        whole_groups = data[skipped:][: (len(data) - skipped) // 3 * 3]
        if len(encoded := base64.b64encode(whole_groups).decode()) >= _PART_CHARS:
            yield encoded


def _parts_in(text: str, grams: Grams) -> Iterator[tuple[str, Span]]:
    done = 0
    for at in range(0, len(text), _GRAM_CHARS):
        if at + _GRAM_CHARS <= done:
            continue
        for key, in_key in grams.get(text[at : at + _GRAM_CHARS], ()):
            start, end = _common_span(text, at, key, in_key)
            if end - start >= _PART_CHARS:
                done = max(done, end)
                yield key, (start, end)


def _common_span(text: str, at: int, key: str, in_key: int) -> Span:
    offset, start, end = in_key - at, at, at + _GRAM_CHARS
    while start > 0 and start + offset > 0 and text[start - 1] == key[start - 1 + offset]:
        start -= 1
    while end < len(text) and end + offset < len(key) and text[end] == key[end + offset]:
        end += 1
    return start, end


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _without(spans: list[Span], holes: list[Span]) -> list[Span]:
    """Both are in order, and apart."""
    left, first_hole = [], 0
    for start, end in spans:
        while first_hole < len(holes) and holes[first_hole][1] <= start:
            first_hole += 1
        hole = first_hole
        while hole < len(holes) and holes[hole][0] < end:
            left.append((start, holes[hole][0]))
            start, hole = holes[hole][1], hole + 1
        left.append((start, end))
    return [(start, end) for start, end in left if start < end]
