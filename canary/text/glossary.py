"""The project's own words. `canary explain`, the HTML report and docs/glossary.md all take them from glossary.toml."""

import functools
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

Place = Literal["explain", "report", "hold"]


class Term(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The head of glossary.toml says what each key means."""

    name: str
    text: str
    shown_in: tuple[Place, ...] = ()
    pattern: str = ""
    see: str = ""


@functools.cache
def all_terms() -> list[Term]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return msgspec.convert(table["term"], list[Term])


def terms_for(place: Place) -> list[Term]:
    return [term for term in all_terms() if place in term.shown_in]


def terms_used(place: Place, texts: Iterable[str]) -> list[Term]:
    whole = " ".join(texts)
    return [term for term in terms_for(place) if re.search(rf"(?i)\b({term.pattern or term.name})s?\b", whole)]
