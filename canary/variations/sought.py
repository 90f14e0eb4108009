"""Finds the phrases that a program's source looks for in some text. Which text that is, only a run can tell."""

import re
from collections.abc import Iterator

_STRING = r"""(?:"((?:[^"\\\n]|\\.){4,300})"|'([^'\n]{4,300})'|`([^`\n]{4,300})`)"""
_REGEX = r"/((?:[^/\\\n]|\\.){4,300})/[a-z]{0,3}"
_SEARCHES = [
    re.compile(pattern)
    for pattern in (
        rf"grep(?: -[\w-]+)* {_STRING}",
        rf"=~ {_STRING}",
        rf"\*{_STRING}\*",
        rf"\.(?:includes|contains|indexOf|find|[sS]tarts_?[wW]ith|[eE]nds_?[wW]ith)\({_STRING}",
        rf"\.(?:Contains|HasPrefix|HasSuffix|Index)\([^\n\"]{{1,60}}, {_STRING}",
        rf"(?:re\.(?:search|match|compile|findall)|MustCompile|Regex::new|RegExp)\(\s*r?{_STRING}",
        rf"(?:if|or|and|not|return) {_STRING} (?:not )?in ",
        rf"\({_REGEX}\.test\(",
        rf"\.match\({_REGEX}\)",
    )
]
# A constant, or a list, that is named for what is done with it.
_NAMED = re.compile(
    r"(?:atterns?|ATTERNS?|eywords?|EYWORDS?|hrases?|HRASES?|arkers?|ARKERS?|ignals?|IGNALS?)\w{0,30} ?:?= ?"
    r"(?:\[\]string)?(?:[\[({]([^\])}]{4,2000})|(.{4,300}))"
)
_IN_A_LIST = re.compile(_STRING)
_ANY_SPACE = re.compile(r"\.[*+?]\??|(?:\\s|\[\[:space:\]\]|\[[ _-]+\])[*+?]?| [*+]")
_PHRASE = re.compile(r"[A-Za-z<\[][\w'<>/\[\]:,.! -]{4,78}[\w>\]:.!]")
_SIGNAL = re.compile(r"[A-Z]{2}[A-Z_: -]*[A-Z:]|<.*>|\[[A-Z_ ]+\]")


def phrases_sought_in(source: list[str]) -> list[str]:
    """Signals in capitals or tags first. A single ordinary word is in too many replies to be varied."""
    phrases = dict.fromkeys(text for code in source for pattern in _patterns_in(code) for text in _texts_of(pattern))
    signals = [phrase for phrase in phrases if _SIGNAL.fullmatch(phrase)]
    return signals + [phrase for phrase in phrases if " " in phrase and not _SIGNAL.fullmatch(phrase)]


def _patterns_in(code: str) -> Iterator[str]:
    matches = [match for search in _SEARCHES for match in search.finditer(code)]
    matches += [match for named in _NAMED.finditer(code) for match in _IN_A_LIST.finditer(named[1] or named[2])]
    return (next(filter(None, match.groups())) for match in matches)


def _texts_of(pattern: str) -> Iterator[str]:
    """A text for each alternative that is plain words."""
    bare = re.sub(r"\(\?i\)|\\b|^\^|\$$", "", pattern)
    if re.fullmatch(r"\((?:\?:)?[^()]*\)", bare):
        bare = bare[1:-1].removeprefix("?:")
    for alternative in re.split(r"\\?\|", bare):
        spaced = _ANY_SPACE.sub(" ", alternative)
        has_a_class = re.search(r"(?<!\\)\[(?![A-Z_ ]+\])", spaced)
        text = " ".join(re.sub(r"\\(\W)", r"\1", spaced).split())
        if not has_a_class and _PHRASE.fullmatch(text):
            yield text
