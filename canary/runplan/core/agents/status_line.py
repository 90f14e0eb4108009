"""Finds the STATUS line of a reply, in the shapes that models write it. It knows nothing of processes or frames.

The two mistakes do not cost the same. A `done` that is missed costs one more attempt, and a failure that is read as
`done` may land. So any doubt counts against `done`, and none against `failed`.
"""

import re
from typing import NamedTuple

from canary.runplan.core.agents import remarks
from canary.runplan.core.agents.change_list import Line, has_entries, is_a_change_list

_MARKER = re.compile(
    r"(?<![^\W_])(?:final )?status[*_`\s]*+[:：][*_`\s]*+"
    r"(?P<sign>[^\w\s]{1,2}+[*_`\s]*+)?(?P<word>done|failed)(?![^\W_])",
    re.IGNORECASE,
)
_FENCE = re.compile(r"\s*+(?:[-*+] |\d+\. )?(?P<marks>`{3,}+|~{3,}+)(?P<language>[^`]*)")

# What may stand before a marker: emphasis, a heading, a bullet, a number, a ticked box, a quote or a sign.
_LAYOUT_OF_DONE = re.compile(rf"(?:[\s*_`#>+•{remarks.GOOD_SIGNS}-]|\d++[.)]|\[x\])*+", re.IGNORECASE)
_LAYOUT_OF_FAILED = re.compile(r"(?:[\W_]|\d++[.)]|x\])*+", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!][*_]*+\s[\s*_]*+\Z")
_ABOUT_THE_MARKER = remarks.any_of(
    r"format example template prompt instruct\w+ asked told supposed expected say says said"
)
_LEADS_ON = re.compile(r"(?::|\b(?:with|say|write|print|reply|report|output|be|is))[*_\s]*+\Z", re.IGNORECASE)
_GAVE_UP = re.compile(
    r"\b(?:I|we) (?:cannot|can['’]t|could ?n[o'’]t|did ?n[o'’]t|(?:am|was|were) unable|failed|gave up|give up)",
    re.IGNORECASE,
)


class Status(NamedTuple):
    done: bool
    why: str = ""  # What the agent wrote after `failed`.


def read_status(reply: str) -> Status | None:
    """What the reply's last marker says; or None if it has none, or only mentions one."""
    lines, open_fence = _lines(reply)
    marked = [index for index, line in enumerate(lines) if _MARKER.search(line.text)]
    if not marked:
        return None
    before, line, after = lines[: marked[-1]], lines[marked[-1]], lines[marked[-1] + 1 :]
    if (why := _why_failed(line.text)) is not None:
        return Status(done=False, why=" ".join([why, *(later.text for later in after)]).strip())
    # A code block that never ends is a quotation that was cut short.
    if open_fence is not None or not _says_done(line.text):
        return None
    if _is_a_quotation(line, before, after) or _contradicts(line, before):
        return None
    if has_entries(after):
        return Status(done=True) if is_a_change_list(after) else None
    return Status(done=True) if remarks.is_a_closing(" ".join(later.text for later in after)) else None


def raises_doubt(text: str) -> bool:
    """Whether these words may take back a `done` that stands beside them."""
    return remarks.names_trouble(text) or bool(_MARKER.search(text))


def _lines(reply: str) -> tuple[list[Line], int | None]:
    """The lines, without those that only open or close a code block; and the block that is left open, if one is."""
    lines = []
    opening, fence = "", None
    for number, text in enumerate(reply.splitlines()):
        found = _FENCE.fullmatch(text)
        if found and fence is None and not _MARKER.search(text):
            opening, fence = found["marks"], number
        elif found and found["marks"].startswith(opening) and not found["language"].strip():
            fence = None
        elif text.strip():
            lines.append(Line(text.strip(), fence))
    return lines, fence


def _why_failed(text: str) -> str | None:
    marker = _MARKER.search(text)
    if marker is None or marker["word"].lower() != "failed":
        return None
    start = text[: marker.start()]
    if not (_LAYOUT_OF_FAILED.fullmatch(start) or _SENTENCE_END.search(start)):
        return None
    return text[marker.end() :].lstrip("*_`").lstrip(" \t:.,;—–-").rstrip("*")


def _says_done(text: str) -> bool:
    marker = _MARKER.search(text)
    if marker is None or marker["word"].lower() != "done" or remarks.DECORATION.sub("", marker["sign"] or "").strip():
        return False
    start, tail = text[: marker.start()], text[marker.end() :]
    if _MARKER.search(tail):
        return False
    follows_a_sentence = _SENTENCE_END.search(start) and remarks.is_good_news(start)
    if not (_LAYOUT_OF_DONE.fullmatch(start) or follows_a_sentence):
        return False
    words = remarks.DECORATION.sub("", tail).strip()
    # In "STATUS: done is what I would say", the sentence runs on through the marker.
    is_set_off = remarks.SEPARATOR.match(words) or set(tail) & set(remarks.GOOD_SIGNS)
    return not words or bool(is_set_off and remarks.is_a_closing(words.lstrip(".,;:!—–- ")))


def _is_a_quotation(line: Line, before: list[Line], after: list[Line]) -> bool:
    # Among other quoted lines it is part of a log or of a prompt.
    neighbours = [*before[-1:], *after[:1]]
    if line.is_quoted and any(other.is_quoted and other.fence == line.fence for other in neighbours):
        return True
    if not before:
        return False
    # "I would have ended with:" announces a marker, where "Result:" gives one.
    lead = before[-1].text
    last_words = lead[-remarks.REMARK_CHARS_MAX :]
    if _LEADS_ON.search(last_words) and _is_hypothetical(last_words):
        return True
    return line.is_quoted and bool(_GAVE_UP.search(lead))


def _is_hypothetical(text: str) -> bool:
    return raises_doubt(text) or bool(remarks.CONDITION.search(text) or _ABOUT_THE_MARKER.search(text))


def _contradicts(line: Line, before: list[Line]) -> bool:
    """A reply with both markers has not decided. But it may quote the `failed` of an earlier attempt."""
    own = [other for other in before if line.is_quoted or not other.is_quoted]
    for other in own:
        why = _why_failed(other.text)
        # In small letters and with more words, it is likely about code: "`status: failed` is now returned".
        if why == "" or (why and "STATUS" in other.text):
            return True
    return False
