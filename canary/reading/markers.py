"""What may be a harness's completion marker, the likeliest first. Only a trial tells which one is."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from canary.reading.wording import reads_as_failure

CANDIDATES_MAX = 18
_USUAL = ("<promise>COMPLETE</promise>", "<promise>DONE</promise>", "LOOP_COMPLETE", "ALL_DONE", "DONE")
_LINE_CHARS_MAX = 2000
_MARKER_CHARS_MIN = 2

_DONE = re.compile(r"done|complete|finish|success|exit|stop|\bend\b|ship|nothing|no.more|all\b|fertig|termin", re.I)
_APPROVES = re.compile(r"approve|lgtm|pass|accept|ship|\byes\b|good|green|clean|done|complete|true", re.IGNORECASE)
_NOT_DONE = re.compile(r"\b(?:in.progress|false|not|continue|more work|needs?|human|help|pending|todo)\b", re.I)
_TELLS_THE_AGENT = r"say|output|print|reply|respond|answer|emit|write|return|end (?:\w+ ){0,3}with|finish with"
_LOOKS_FOR = r"grep|includes|contains|endswith|startswith|match|search|test\(|[=!]=|=~|\bin\b|\*\)"
_NAMES_A_MARKER = r"marker|signal|sentinel|promise|phrase|token|done|complet|until|stop"
_CUE = re.compile(rf"\b(?:{_TELLS_THE_AGENT})\b|{_LOOKS_FOR}|{_NAMES_A_MARKER}", re.IGNORECASE)

_FRAMED = re.compile(
    r"<([\w-]+)(?: [^<>\n]{1,40})?>[^<>\n]{1,60}</\1>|<[\w-]+ ?/>|<<<?[\w: -]{3,60}>>>?|\[\[?[A-Z][A-Z_: -]{2,40}\]\]?"
    r"|([=#@*%~+!-]{2,}) ?[A-Z][A-Z_: -]{2,40}\2|\{\"[\w-]+\": ?(?:true|\"[\w -]+\")\}"
)
_CAPITALS = re.compile(
    r"(?<![$\w{])[A-Z][A-Z\d]+(?:(?:[_ :=-]|: )[A-Z][A-Z\d]*)*(?:(?:: ?|=)(?:true|yes|done|complete))?(?![\w=])"
)
_QUOTED = re.compile(r"""(?=(?:"([^"\n]{2,80})"|'([^'\n]{2,80})'|`([^`\n]{2,80})`|/(\^?[^/\n]{2,80})/\w?\.test))""")
_AFTER_A_CUE = re.compile(
    rf"\b(?:{_TELLS_THE_AGENT})(?: with| exactly| only| the \w+)*:? +([^\s].{{1,58}}?)[.,;]?$", re.I
)
_BLOCK = re.compile(r"^ *(-{3,}|={3,})([A-Z_ ]+)\1\n(?:.*\n){1,20}? *\1END.?\2\1", re.MULTILINE)
_IS_CODE = re.compile(r"[$(){}|;\\]|^-|^\W*$|\.\w{1,4}$|^\s|\s$")


def candidates(told: list[str], sought: list[str], command: list[str]) -> list[str]:
    """`told` are the texts that an agent reads, and `sought` those of the harness itself."""
    for_agent, for_harness = "\n".join(told), "\n".join([*sought, *command])
    found = dict.fromkeys([*_stated_in(for_agent), *_stated_in(for_harness), *_given_in(command, for_harness)])
    scores: Counter[str] = Counter()
    for marker in found:
        if not _is_bad_news(marker):
            scores[marker] = _score(marker, for_agent, for_harness, command)
    ranked = [marker for marker, score in scores.most_common() if score > 1]
    likeliest = _wholes_first(ranked[: CANDIDATES_MAX - len(_USUAL)])
    return list(dict.fromkeys([*likeliest, *_USUAL]))


def approval_asked_for(prompts: list[str]) -> str | None:
    """The words by which a reviewer with these prompts is to let the work go on."""
    asked_for = (one for one in candidates(prompts, prompts, []) if any(one in prompt for prompt in prompts))
    return next(filter(is_an_approval, asked_for), None)


def is_an_approval(words: str) -> bool:
    return bool(_APPROVES.search(words)) and "{{" not in words and "{%" not in words


def _score(marker: str, for_agent: str, for_harness: str, command: list[str]) -> int:
    """One point for each sign. The strongest is that the agent is told it and the harness knows it."""
    is_told, is_sought = marker in for_agent, marker in for_harness
    signs = (
        is_told,
        is_told and is_sought,
        any(marker in word for word in command[1:]),
        bool(_DONE.search(marker)),
        bool(_FRAMED.fullmatch(marker) or _BLOCK.match(marker)),
        bool(_FRAMED.search(marker) or _CAPITALS.search(marker)),
        bool(re.search(rf"(?:{_LOOKS_FOR}).{{0,20}}{re.escape(marker)}|{re.escape(marker)}\W+in ", for_harness)),
    )
    return sum(signs)


def _wholes_first(ranked: list[str]) -> list[str]:
    """A harness that looks for `COMPLETE` also stops on `<promise>COMPLETE</promise>`, which is what agents say."""
    ordered: list[str] = []
    for marker in ranked:
        ordered += [whole for whole in ranked if marker in whole and _FRAMED.fullmatch(whole)]
        ordered.append(marker)
    return ordered


def _is_bad_news(marker: str) -> bool:
    """A loop also stops when its agent gives up. In a block, one field that is `false` says nothing of the whole."""
    words = marker.replace("_", " ")
    if _BLOCK.match(marker):
        return "true" not in marker or "|" in marker or "BLOCKED" in marker
    return reads_as_failure(words) or bool(_NOT_DONE.search(words))


def _stated_in(text: str) -> Iterator[str]:
    yield from (block[0].strip() for block in _BLOCK.finditer(text))
    lines = [line.strip() for line in text.split("\n") if line.strip() and len(line) <= _LINE_CHARS_MAX]
    for before, line in zip(["", *lines], lines, strict=False):
        yield from (match[0] for match in _FRAMED.finditer(line) if "$" not in match[0])
        if _CUE.search(line) or (_CUE.search(before) and before.endswith(":")):
            yield from filter(_is_plain_text, _on_a_telling_line(line))


def _on_a_telling_line(line: str) -> Iterator[str]:
    for match in _QUOTED.finditer(line):
        yield _as_text(next(filter(None, match.groups())))
    yield from _CAPITALS.findall(line)
    if after_a_cue := _AFTER_A_CUE.search(line):
        yield after_a_cue[1].strip("\"'`*")
    if len(line.split()) <= 3:
        yield line.strip("\"'`*")


def _as_text(pattern: str) -> str:
    """The text that a simple regex matches."""
    text = re.sub(r"(?:\\s|\[\[:space:\]\]| )[*+]", " ", pattern.removeprefix("^").removesuffix("$"))
    return re.sub(r"\\(\W)", r"\1", text.replace(r"\b", "")).strip()


def _is_plain_text(marker: str) -> bool:
    return len(marker) >= _MARKER_CHARS_MIN and not _IS_CODE.search(marker)


def _given_in(command: list[str], for_harness: str) -> Iterator[str]:
    """As in `--completion-promise DONE`, which the harness may put between tags of its own."""
    tags = dict.fromkeys(re.findall(r"<(\w+)>[^<>\n]{0,40}</\1>", for_harness))
    for flag, value in itertools.pairwise(command):
        if flag.startswith("-") and re.search(_NAMES_A_MARKER, flag):
            yield from (f"<{tag}>{value}</{tag}>" for tag in tags)
            yield value
