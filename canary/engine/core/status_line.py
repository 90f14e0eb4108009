"""Finds the STATUS line of a reply, in the shapes that models write it. It knows nothing of processes or frames.

The two mistakes do not cost the same. A `done` that is missed costs one more attempt, and a failure that is read as
`done` may land. So any doubt counts against `done`, and none against `failed`.
"""

import re
from typing import NamedTuple

_REMARK_CHARS_MAX = 200  # Longer text beside `done` is no remark. It may say anything, and we cannot judge it.

_GOOD_SIGNS = "✅✔✓☑🎉👍🚀✨🟢\ufe0f"  # The last asks for the colour form of the sign before it.
_MARKER = re.compile(
    r"(?<![^\W_])(?:final )?status[*_`\s]*+[:：][*_`\s]*+"
    r"(?P<sign>[^\w\s]{1,2}+[*_`\s]*+)?(?P<word>done|failed)(?![^\W_])",
    re.IGNORECASE,
)
_FENCE = re.compile(r"\s*+(?:[-*+] |\d+\. )?(?P<marks>`{3,}+|~{3,}+)(?P<language>[^`]*)")

# What may stand before a marker: emphasis, a heading, a bullet, a number, a ticked box, a quote or a sign.
_LAYOUT_OF_DONE = re.compile(rf"(?:[\s*_`#>+•{_GOOD_SIGNS}-]|\d++[.)]|\[x\])*+", re.IGNORECASE)
_LAYOUT_OF_FAILED = re.compile(r"(?:[\W_]|\d++[.)]|x\])*+", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!][*_]*+\s[\s*_]*+\Z")
_DECORATION = re.compile(rf"[*_`#{_GOOD_SIGNS}]")
_SEPARATOR = re.compile(r"[.,;:!](?:\s|\Z)|[()—–]|(?:\A|\s)-+(?:\s|\Z)")


def _any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b", re.IGNORECASE)


_NO_TROUBLE = re.compile(
    r"\b(?:no|0|zero|without) (?:new |tests? )?(?:fail\w*|errors?|warnings?|issues?|problems?|regressions?)\b"
    r"|\b(?:no|nothing) (?:further |more |else |left )?(?:actions? |changes? )?(?:is |are )?(?:needed|to do)\b"
    r"|\b(?:fixed|resolved) (?:the |all |both |an? |\d+ )*(?:failing|failures?|errors?|broken|missing)\b",
    re.IGNORECASE,
)
_TROUBLE = _any_of(
    r"but except however though although unless until apart aside yet still only no not none nothing never neither "
    r"cannot \w+n['’]t unable without fail\w* errors? red broke\w* breaks? crash\w* wrong block\w* stuck timed "
    r"missing skip\w* disabled? ignor\w+ revert\w* stub\w* placeholders? todo wip pending waiting running remain\w* "
    r"rest left later next partial\w* partly half most\w* almost nearly some few incomplete unfinished untested "
    r"unverified finish continue gave giving kidding actually maybe probably hopefully should must needs"
)
_CONDITION = _any_of(r"if when once after before would will could might \w+['’](?:ll|d) assum\w+")
_FRACTION = re.compile(r"\b(\d+)(?: ?/ ?| of | out of )(\d+)\b")
_GOOD_NEWS = _any_of(
    r"pass\w* green clean\w* ok complete\w* finished done ready succe\w+ verified works working all.set all.good "
    r"added created implemented fixed updated wrote written removed renamed refactored committed approved lgtm "
    r"looks.good"
)
_COURTESY = re.compile(
    r"(?:please |just )?(?:let me know|tell me|feel free|happy to|hope th|thanks|thank you|anything else)",
    re.IGNORECASE,
)
_ABOUT_THE_MARKER = _any_of(r"format example template prompt instruct\w+ asked told supposed expected say says said")
_LEADS_ON = re.compile(r"(?::|\b(?:with|say|write|print|reply|report|output|be|is))[*_\s]*+\Z", re.IGNORECASE)
_GAVE_UP = re.compile(
    r"\b(?:I|we) (?:cannot|can['’]t|could ?n[o'’]t|did ?n[o'’]t|(?:am|was|were) unable|failed|gave up|give up)",
    re.IGNORECASE,
)


class Status(NamedTuple):
    done: bool
    why: str = ""  # What the agent wrote after `failed`.


class _Line(NamedTuple):
    """A line that is not blank. `fence` is the number of the code block that it is in."""

    text: str
    fence: int | None

    @property
    def is_quoted(self) -> bool:
        return self.fence is not None or self.text.startswith(">")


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
    return Status(done=True) if _is_a_closing(" ".join(later.text for later in after)) else None


def raises_doubt(text: str) -> bool:
    """Whether these words may take back a `done` that stands beside them."""
    text = _NO_TROUBLE.sub("", text)
    falls_short = any(part != whole for part, whole in _FRACTION.findall(text))
    return falls_short or bool(_TROUBLE.search(text) or _MARKER.search(text))


def _lines(reply: str) -> tuple[list[_Line], int | None]:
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
            lines.append(_Line(text.strip(), fence))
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
    if marker is None or marker["word"].lower() != "done" or _DECORATION.sub("", marker["sign"] or "").strip():
        return False
    start, tail = text[: marker.start()], text[marker.end() :]
    follows_a_sentence = _SENTENCE_END.search(start) and _is_good_news(start)
    if not (_LAYOUT_OF_DONE.fullmatch(start) or follows_a_sentence):
        return False
    words = _DECORATION.sub("", tail).strip()
    # In "STATUS: done is what I would say", the sentence runs on through the marker.
    is_set_off = _SEPARATOR.match(words) or set(tail) & set(_GOOD_SIGNS)
    return not words or bool(is_set_off and _is_a_closing(words.lstrip(".,;:!—–- ")))


def _is_good_news(remark: str) -> bool:
    """No list of bad words is complete, so each clause must also have a good one."""
    if len(remark) > _REMARK_CHARS_MAX or "?" in remark or raises_doubt(remark) or _CONDITION.search(remark):
        return False
    clauses = [clause for clause in _SEPARATOR.split(_DECORATION.sub("", remark)) if clause.strip()]
    return all(_GOOD_NEWS.search(clause) or _NO_TROUBLE.search(clause) for clause in clauses)


def _is_a_closing(text: str) -> bool:
    """What may follow the line: nothing, good news, or one polite sentence."""
    if _is_good_news(text):
        return True
    if len(text) > _REMARK_CHARS_MAX or raises_doubt(text):
        return False
    sentence = _DECORATION.sub("", text).strip().rstrip(".!?")
    return bool(_COURTESY.match(sentence)) and not re.search(r"[.!?;]\s", sentence)


def _is_a_quotation(line: _Line, before: list[_Line], after: list[_Line]) -> bool:
    # Among other quoted lines it is part of a log or of a prompt.
    neighbours = [*before[-1:], *after[:1]]
    if line.is_quoted and any(other.is_quoted and other.fence == line.fence for other in neighbours):
        return True
    if not before:
        return False
    # "I would have ended with:" announces a marker, where "Result:" gives one.
    lead = before[-1].text
    last_words = lead[-_REMARK_CHARS_MAX:]
    if _LEADS_ON.search(last_words) and _is_hypothetical(last_words):
        return True
    return line.is_quoted and bool(_GAVE_UP.search(lead))


def _is_hypothetical(text: str) -> bool:
    return raises_doubt(text) or bool(_CONDITION.search(text) or _ABOUT_THE_MARKER.search(text))


def _contradicts(line: _Line, before: list[_Line]) -> bool:
    """A reply with both markers has not decided. But it may quote the `failed` of an earlier attempt."""
    own = [other for other in before if line.is_quoted or not other.is_quoted]
    for other in own:
        why = _why_failed(other.text)
        # In small letters and with more words, it is likely about code: "`status: failed` is now returned".
        if why == "" or (why and "STATUS" in other.text):
            return True
    return False
