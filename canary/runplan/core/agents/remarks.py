"""Judges a short remark that stands beside a `done`: trouble, good news or courtesy. It knows nothing of the marker."""

import re

REMARK_CHARS_MAX = 200  # Longer text beside `done` is no remark. It may say anything, and we cannot judge it.

GOOD_SIGNS = "✅✔✓☑🎉👍🚀✨🟢\ufe0f"  # The last asks for the colour form of the sign before it.
BAD_SIGN = re.compile(r"\?(?!\w)|[❌✗✘⚠🚧⏳🔴]|\[ \]|~~")
DECORATION = re.compile(rf"[*_`#{GOOD_SIGNS}]")
SEPARATOR = re.compile(r"[.,;:!](?:\s|\Z)|[()—–]|(?:\A|\s)-+(?:\s|\Z)")


def any_of(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b", re.IGNORECASE)


NO_TROUBLE = re.compile(
    r"\b(?:no|0|zero|without) (?:new |tests? )?(?:fail\w*|errors?|warnings?|issues?|problems?|regressions?)\b"
    r"|\b(?:no|nothing) (?:further |more |else |left )?(?:actions? |changes? )?(?:is |are )?(?:needed|to do)\b"
    r"|\b(?:fixed|resolved) (?:the |all |both |an? |\d+ )*(?:failing|failures?|errors?|broken|missing)\b"
    r"|(?<!\b0 passed, )\b\d+ skipped\b|\bno longer (?:crash|fail|hang)\w*|\bstill (?:pass|work)(?:e?s)?\b"
    r"|\b(?:I )?did not (?:change|touch|modify)\b",
    re.IGNORECASE,
)
_TROUBLE = any_of(
    r"but except however though although unless until apart aside yet still only no not none nothing never neither "
    r"cannot \w+n['’]t unable without fail\w* errors? red broke\w* breaks? crash\w* wrong block\w* stuck timed "
    r"missing skip\w* disabled? ignor\w+ revert\w* stub\w* placeholders? todo wip pending waiting running remain\w* "
    r"rest left later next partial\w* partly half most\w* almost nearly some few incomplete unfinished untested "
    r"unverified finish continue gave giving kidding actually maybe probably hopefully should must needs"
)
CONDITION = any_of(r"if when once after before would will could might \w+['’](?:ll|d) assum\w+")
_LABEL = re.compile(r"\b(?:tests?|lint|build|checks?): ", re.IGNORECASE)  # It is no clause of its own.
_FRACTION = re.compile(r"\b(\d+)(?: ?/ ?| of | out of )(\d+)\b")
GOOD_NEWS = any_of(
    r"pass\w* green clean\w* ok complete\w* finished done ready succe\w+ verified works working all.set all.good "
    r"added created implemented fixed updated wrote written removed renamed refactored committed approved lgtm "
    r"looks.good"
)
COURTESY = re.compile(
    r"(?:please |just )?(?:let me know|tell me|feel free|happy to|hope th|thanks|thank you|anything else)"
    r"|(?:would you like|is there|do you need) (?:\w+ ){0,3}(?:anything else|also)",
    re.IGNORECASE,
)


def names_trouble(text: str) -> bool:
    text = NO_TROUBLE.sub("", text)
    return falls_short(text) or bool(_TROUBLE.search(text))


def falls_short(text: str) -> bool:
    """As in "10 of 12"."""
    return any(part != whole for part, whole in _FRACTION.findall(text))


def is_good_news(remark: str) -> bool:
    """No list of bad words is complete, so each clause must also have a good one."""
    if len(remark) > REMARK_CHARS_MAX or BAD_SIGN.search(remark) or names_trouble(remark) or CONDITION.search(remark):
        return False
    words = _LABEL.sub("", DECORATION.sub("", remark))
    clauses = [clause for clause in SEPARATOR.split(words) if clause.strip()]
    return all(GOOD_NEWS.search(clause) or NO_TROUBLE.search(clause) for clause in clauses)


def is_a_closing(text: str) -> bool:
    """What may follow the line: nothing, good news, or one polite sentence."""
    if is_good_news(text):
        return True
    if len(text) > REMARK_CHARS_MAX or names_trouble(text):
        return False
    sentence = DECORATION.sub("", text).strip().rstrip(".!?")
    return bool(COURTESY.match(sentence)) and not re.search(r"[.!?;]\s", sentence)
