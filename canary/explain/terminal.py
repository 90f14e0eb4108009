"""What `canary explain` prints: one code, the codes of one check, or all of them."""

import difflib
import re
import textwrap

from canary.errors import InputError
from canary.explain.codes import Code, all_codes, all_entries
from canary.explain.parts import Listing, Paragraph, Part, parts_of
from canary.explain.terms import terms_in
from canary.text.plain import shorten

_WIDTH = 80
_INDENT = "    "
_HOW_TO_GO_ON = "`canary explain CODE` says why one matters, and shows a wrong and a right harness."
# As a report prints it, alone or in a whole line: `[high: harness-hung]`.
_TAG = re.compile(r"\b(?:high|medium|advice|unknown): *([a-z0-9-]+)")


def explanation(asked: str) -> list[str]:
    codes, name = all_codes(), _name_in(asked)
    if not name:
        return [*_table(list(codes.values())), "", _HOW_TO_GO_ON]
    if name in codes:
        return _one_code(codes[name])
    if of_check := [code for code in codes.values() if code.check == name]:
        heading = _wrapped(f"{name} is a check. {of_check[0].promise or ''}")
        return [*heading, "", *_table(of_check), "", _HOW_TO_GO_ON]
    raise InputError(f"there is no code or check {shorten(name)!r}. {_advice(name, codes)}")


def _name_in(asked: str) -> str:
    tag = _TAG.search(asked.lower())
    return tag[1] if tag else asked.lower().strip(" []`")


def _advice(name: str, codes: dict[str, Code]) -> str:
    checks = {code.check for code in codes.values() if code.check}
    if near := difflib.get_close_matches(shorten(name), [*codes, *sorted(checks)], n=1):
        return f"Change it to {near[0]!r}."
    return "`canary explain` lists them all."


def _table(codes: list[Code]) -> list[str]:
    """One line for each, so that it can be searched with grep."""
    width = max(len(code.rule.code) for code in codes)
    return [f"{code.rule.code:{width}}  {code.rule.severity or 'unknown':7}  {code.rule.meaning}" for code in codes]


def _one_code(code: Code) -> list[str]:
    parts = parts_of(code, all_entries()[code.rule.code], whole_profile=True)
    terms = terms_in(" ".join(part.text for part in parts if isinstance(part, Paragraph)))
    lines = [code.rule.code]
    for part in parts:
        lines += ["", *_lines_of(part)]
    if terms:
        lines += ["", "WORDS USED HERE", *(line for term in terms for line in _wrapped(f"- {term}", "  "))]
    return lines


def _lines_of(part: Part) -> list[str]:
    """A listing is never wrapped, since it is there to be copied."""
    if isinstance(part, Listing):
        return textwrap.indent(part.text, _INDENT).split("\n")
    return [part.title.upper(), *_wrapped(part.text)] if part.title else _wrapped(part.text)


def _wrapped(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
