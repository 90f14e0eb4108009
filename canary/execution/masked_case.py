"""Masks what leaves a case: its history and files for the bundle, and its result for the reports.

A case is judged first, by what was really seen. The masked history is then judged again, and must give the same.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from canary.model import key_parts, masking
from canary.model.case import Case
from canary.model.finding import Finding, Result, Violation
from canary.model.history import History, Printed
from canary.model.masking import Masker
from canary.model.profile import ProfileFile
from canary.model.scenario import ScenarioFile

T = TypeVar("T")
Judge = Callable[[History], list[Finding]]

_PLANTED = rf"(?:cause|note)-[{key_parts.LETTERS}]{{7}}|{key_parts.PREFIX}[{key_parts.LETTERS}]*|canary-task-\d+"
_ORDINARY_WORDS = re.compile(r"[^\W\d]+(?:[ -][^\W\d]+)*")
_WORDS_TRIED_MAX = 20
_JUDGED_OTHERWISE = (
    "A check reads a text that had to be masked, so `repro --judge` of its bundle gives another verdict."
)


class MaskedCase(NamedTuple):
    case: Case
    history: History
    masker: Masker  # It knows all that the history has shown to be secret.
    notes: tuple[str, ...] = ()


class _Texts(msgspec.Struct, frozen=True):
    history: History
    profile: ProfileFile
    scenario: ScenarioFile | None  # None: it comes with the canary.
    output: str  # In the history, a key may be split over any number of reads.


def masked_case(case: Case, history: History, findings: list[Finding], masker: Masker, judge: Judge) -> MaskedCase:
    masker = sparing_what_we_planted(masker, history.secret)
    texts = _Texts(history, case.profile.file, None if case.scenario.is_bundled else case.scenario.file, history.output)
    whole = masking.joined(_distinct_texts(texts))
    if not (spans := masker.spans(whole)):
        return MaskedCase(case, history, masker)
    masker = masker.having_read(whole)

    def tried(spared: list[str]) -> MaskedCase | None:
        try:
            masked = _masked(case, texts, masker.sparing(_any_of(spared)) if spared else masker)
        except msgspec.ValidationError:  # The secret is also one of our formats' own words.
            return None
        return masked if _verdicts(judge(masked.history)) == _verdicts(findings) else None

    if masked := tried([]):
        return masked
    # A password may be `complete`. Where the verdict hangs on such a word, it stands there as a word, and must stay.
    words = [word for word in dict.fromkeys(whole[a:b] for a, b in spans) if _ORDINARY_WORDS.fullmatch(word)]
    if not (masked := tried(words)):
        return _masked(case, texts, masker.sparing(_any_of(words)) if words else masker)._replace(
            notes=(_JUDGED_OTHERWISE,)
        )
    for word in words[:_WORDS_TRIED_MAX]:
        fewer = [other for other in words if other != word]
        if with_fewer := tried(fewer):
            masked, words = with_fewer, fewer
    return masked


def sparing_what_we_planted(masker: Masker, made_up_key: str | None = None) -> Masker:
    masker = masker.sparing(_PLANTED)
    return (
        masker.sparing(f"(?:{key_parts.part_of(made_up_key).pattern})[{key_parts.LETTERS}]*") if made_up_key else masker
    )


def masked_result(result: Result, masker: Masker) -> Result:
    """Only what may quote the harness. Names, paths and commands must go on working."""
    words = [[_words_of(check), *map(_words_of, check.violations)] for check in result.checks]
    if not (blanks := _blanks([words, result.notes, result.skip_reason], masker)):
        return result
    checks = []
    for check in result.checks:
        violations = [replace(one, **_swapped(_words_of(one), blanks)) for one in check.violations]
        checks.append(replace(check, violations=violations, **_swapped(_words_of(check), blanks)))
    notes, reason = _swapped([result.notes, result.skip_reason], blanks)
    return replace(result, checks=checks, notes=notes, skip_reason=reason)


def _words_of(part: Finding | Violation) -> dict[str, object]:
    return {"message": part.message, "evidence": part.evidence, "next_actions": part.next_actions}


def masked_table(value: object, masker: Masker) -> Any:
    """As plain dicts and lists."""
    return _swapped(msgspec.to_builtins(value), _blanks(value, masker))


def restored(masked: T, original: T) -> T:
    """A bundle's profile or scenario, with each masked text as the user's own file has it."""
    return msgspec.convert(_restored(msgspec.to_builtins(masked), msgspec.to_builtins(original)), type(masked))


def _restored(masked: Any, original: Any) -> Any:
    if isinstance(masked, dict) and isinstance(original, dict):
        return {key: _restored(value, original.get(key)) for key, value in masked.items()}
    if isinstance(masked, list) and isinstance(original, list) and len(masked) == len(original):
        return list(map(_restored, masked, original))
    if isinstance(masked, str) and isinstance(original, str) and masking.may_be_blanked(masked, original):
        return original
    return masked


def _masked(case: Case, texts: _Texts, masker: Masker) -> MaskedCase:
    masked = msgspec.convert(masked_table(texts, masker), _Texts)
    history, chunks = masked.history, texts.history.printed
    pieces = masking.cut_like(masked.output, (chunk.text for chunk in chunks))
    history.printed = [Printed(chunk.at, text) for chunk, text in zip(chunks, pieces, strict=True)]
    scenario = replace(case.scenario, file=masked.scenario or case.scenario.file)
    return MaskedCase(
        replace(case, scenario=scenario, profile=replace(case.profile, file=masked.profile)), history, masker
    )


def _verdicts(findings: list[Finding]) -> list[tuple[str, str, list[str]]]:
    return [(finding.check, finding.verdict, finding.codes) for finding in findings]


def _any_of(words: list[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=len, reverse=True)))


def _blanks(value: object, masker: Masker) -> dict[str, str]:
    """Each text of the value that holds a secret, and what it becomes."""
    texts = _distinct_texts(value)
    return {text: blanked for text, blanked in zip(texts, masker.blank_each(texts), strict=True) if blanked != text}


def _distinct_texts(value: object) -> list[str]:
    return list(dict.fromkeys(_texts_in(msgspec.to_builtins(value))))


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts_in(key)
            yield from _texts_in(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)


def _swapped(value: Any, swaps: dict[str, str]) -> Any:
    if isinstance(value, str):
        return swaps.get(value, value)
    if isinstance(value, dict):
        return {_swapped(key, swaps): _swapped(item, swaps) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_swapped(item, swaps) for item in value]
    return value
