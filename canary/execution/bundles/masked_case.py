"""Masks what leaves a case: its history and files for the bundle, and its result for the reports.

A case is judged first, by what was really seen. The masked history is then judged again, and must give the same.
"""

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from canary.checks import judge
from canary.findings.result import CheckResult, Result, Violation
from canary.history import History, Printed
from canary.runner.workspace.private_values import secrets_of_file
from canary.spec import Case, ProfileFile, ScenarioFile
from canary.text import masking, tokens
from canary.text.masking import Masker
from canary.text.secret_shapes import is_secret_by_name, looks_random

T = TypeVar("T")

_ORDINARY_WORDS = re.compile(r"[^\W\d]+(?:[ -][^\W\d]+)*")
_JUDGED_OTHERWISE = (
    "A check reads a text that had to be masked, so `repro --judge` of its bundle gives another verdict."
)


Files = list[tuple[str, str]]  # Each name with its text.


class MaskedCase(NamedTuple):
    case: Case
    history: History
    files: Files
    masker: Masker  # It knows all that the case has shown to be secret.
    notes: tuple[str, ...] = ()


class _Texts(msgspec.Struct, frozen=True):
    history: History
    profile: ProfileFile
    scenario: ScenarioFile | None  # None: it comes with the canary.
    output: str  # In the history, a key may be split over any number of reads.
    files: Files


def masked_case(
    case: Case, history: History, files: Files, check_results: list[CheckResult], masker: Masker
) -> MaskedCase:
    own_scenario = None if case.scenario.is_bundled else case.scenario.file
    texts = _Texts(history, case.profile.file, own_scenario, history.output, files)
    table = msgspec.to_builtins(texts)
    in_files = (value for name, text in files for value in secrets_of_file(Path(name), text))
    masker = sparing_what_we_planted(masker, history.given.secret).knowing([*in_files, *_named_secrets(table)])
    whole = masking.joined(_distinct_texts(table))
    if not (spans := masker.spans(whole)):
        return MaskedCase(case, history, files, masker)
    masker = masker.having_read(whole)

    @functools.lru_cache(maxsize=1)
    def sparing(*words: str) -> MaskedCase:
        return _masked(case, texts, masker.sparing(_any_of(words)) if words else masker)

    def is_judged_the_same(spared: list[str]) -> bool:
        return _verdicts(judge(sparing(*spared).history)) == _verdicts(check_results)

    if is_judged_the_same([]):
        return sparing()
    # A password may be `complete`. Where the verdict hangs on such a word, it stands there as a word, and must stay.
    words = [word for word in dict.fromkeys(whole[a:b] for a, b in spans) if _ORDINARY_WORDS.fullmatch(word)]
    if not is_judged_the_same(words):
        return sparing()._replace(notes=(_JUDGED_OTHERWISE,))
    return sparing(*_fewest(words, is_judged_the_same))


def _fewest(words: list[str], are_enough: Callable[[list[str]], bool]) -> list[str]:
    """It tries to do without half of them, then without a quarter, and so on."""
    groups = [words]
    while groups:
        group = groups.pop()
        if are_enough(others := [word for word in words if word not in group]):
            words = others
        elif half := len(group) // 2:
            groups += [group[:half], group[half:]]
    return words


def sparing_what_we_planted(masker: Masker, made_up_key: str | None = None) -> Masker:
    masker = masker.sparing(tokens.ANY_TOKEN)
    if made_up_key is None:
        return masker
    return masker.sparing(f"(?:{tokens.part_of(made_up_key).pattern})[{tokens.LETTERS}]*")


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


def _words_of(part: CheckResult | Violation) -> dict[str, object]:
    words: dict[str, object] = {"message": part.message, "evidence": part.evidence, "next_actions": part.next_actions}
    return words | {"also": part.also} if isinstance(part, Violation) else words


def masked_table(value: object, masker: Masker) -> Any:
    """As plain dicts and lists."""
    table = msgspec.to_builtins(value)
    blanks = _blanks(table, masker.knowing(_named_secrets(table)))
    return _swapped(table, {text: blanked for text, blanked in blanks.items() if text not in _own_words()})


@functools.cache
def _own_words() -> set[str]:
    """The keys and choices of our formats. A text that is just one of them is no secret, and must stay to be read."""
    return set(_texts_in(msgspec.json.schema(_Texts)))


def _named_secrets(value: Any) -> Iterator[str]:
    """A key of a table names its value, and a flag the word after it."""
    if isinstance(value, dict):
        pairs: Iterable[tuple[Any, Any]] = value.items()
    elif isinstance(value, list | tuple):
        pairs = zip([None, *map(_as_flag, value)], value, strict=False)
    else:
        return
    for name, item in pairs:
        if not isinstance(item, str):
            yield from _named_secrets(item)
        elif isinstance(name, str) and is_secret_by_name(name, item):
            yield item


def _as_flag(word: object) -> str | None:
    return word if isinstance(word, str) and word.startswith("--") and "=" not in word else None


def restored(masked: T, original: T) -> T:
    """A bundle's profile or scenario, with each masked text as the user's own file has it."""
    return msgspec.convert(_restored(msgspec.to_builtins(masked), msgspec.to_builtins(original)), type(masked))


def _restored(masked: Any, original: Any) -> Any:
    if isinstance(masked, dict) and isinstance(original, dict):
        names = {key: next((one for one in original if masking.may_be_blanked(key, one)), key) for key in masked}
        names |= {key: key for key in masked if key in original}
        return {names[key]: _restored(value, original.get(names[key])) for key, value in masked.items()}
    if isinstance(masked, list) and isinstance(original, list) and len(masked) == len(original):
        return list(map(_restored, masked, original))
    if isinstance(masked, str) and isinstance(original, str) and masking.may_be_blanked(masked, original):
        return original
    return masked


def _masked(case: Case, texts: _Texts, masker: Masker) -> MaskedCase:
    masked = msgspec.convert(masked_table(texts, masker), _Texts)
    history, chunks = masked.history, texts.history.seen.printed
    pieces = masking.cut_like(masked.output, (chunk.text for chunk in chunks))
    history.seen.printed = [Printed(chunk.at, text) for chunk, text in zip(chunks, pieces, strict=True)]
    scenario = replace(case.scenario, file=masked.scenario or case.scenario.file)
    profile = replace(case.profile, file=masked.profile)
    return MaskedCase(replace(case, scenario=scenario, profile=profile), history, masked.files, masker)


def _verdicts(check_results: list[CheckResult]) -> list[tuple[str, str, list[str]]]:
    return [(checked.check, checked.verdict, checked.codes) for checked in check_results]


def _any_of(words: Iterable[str]) -> str:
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
        return {_swapped_key(key, swaps): _swapped(item, swaps) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_swapped(item, swaps) for item in value]
    return value


def _swapped_key(key: Any, swaps: dict[str, str]) -> Any:
    """A plain word names a field, which its reader must find again."""
    return key if str(key).isalpha() and not looks_random(key) else swaps.get(key, key)
