"""Lines passing and failing executions up, and finds what tells them apart.

Logs are compared within *lanes* (one origin and source), since parallel work interleaves differently in every run.
A difference is *real* if it is in all executions of one side and in none of the other; the rest is noise.
"""

import itertools
import json
import re
from collections import Counter
from typing import NamedTuple

from canary.probe.replies import Table, cut

_DIFFERENCES_MAX = 8
_KEYS_MAX = 20  # Named in one difference.
_WHOLE_DATA_CHARS = 1500  # Longer data is shown as text, and cut, so that all the differences fit one reply.

_INCIDENTAL = [
    (
        r"\b\d{8}-\d{6}-[0-9a-f]{6}\b|\b(exec|sess|hyp)_[0-9a-f]{12}\b|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
        "<id>",
    ),
    (r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d:?\d\d)?|\b\d\d?:\d\d:\d\d([.,]\d+)?\b", "<time>"),
    (r"\b1[5-9]\d{8}(\d{3}){0,3}(\.\d+)?\b", "<time>"),
    (r"\b\d+(\.\d+)? ?(ms|µs|us|ns|s|secs?|seconds?|characters)\b", "<amount>"),
    (r"\b0x[0-9a-f]{6,}\b|\b(?=\w*[a-f])(?=\w*\d)[0-9a-f]{7,64}\b", "<id>"),
    (r"(?<=/)(canary-|tmp\.?)\w{6,}", "<tmp>"),
    (r"(?<=127\.0\.0\.1:)\d+|(?<=localhost:)\d+", "<port>"),
    (r"(?i:(?<=\bpid)|(?<=\bprocess))[ =:]+\d+", " <pid>"),
]
_PATTERNS = [(re.compile(pattern), stand_in) for pattern, stand_in in _INCIDENTAL]
# Measured times, and ids. A limit such as `timeoutMs` is a setting, and may well be the cause.
_INCIDENTAL_KEY = re.compile(
    r"^(seq|ts|time|timestamp|p?pid|tid|port|uuid|ms)$|^(?i:duration|elapsed|idle|took|latency)|[a-z](At|_at)$"
    r"|^(request|trace|span)_?[iI]d$"
)

Lane = tuple[str, str]
Key = tuple[Lane, str, int]  # A line, and which time it is said.


class ComparedLine(NamedTuple):
    position: int
    log: Table
    shared_before: int = 0  # How many lines that every execution has come before it: a clock that all can be read by.


Lines = dict[Key, ComparedLine]  # Those of one execution, in order.
Placed = tuple[tuple[int, int], Table]  # A difference, after how early it comes.


def normal(log: Table, ignore: list[str]) -> str:
    def text_of(text: str) -> str:
        for pattern, stand_in in _PATTERNS:
            text = pattern.sub(stand_in, text)
        return text

    def tidy(value: object) -> object:
        if isinstance(value, dict):
            kept = {key: item for key, item in value.items() if key not in ignore}
            return {key: item is not None if _INCIDENTAL_KEY.search(key) else tidy(item) for key, item in kept.items()}
        return [tidy(item) for item in value] if isinstance(value, list) else value

    data = f" {json.dumps(tidy(json.loads(log['data'])), sort_keys=True, ensure_ascii=False)}" if log["data"] else ""
    return text_of(log["message"] + data)


def lines_of(logs: list[Table], ignore: list[str]) -> Lines:
    said: Counter[tuple[Lane, str]] = Counter()
    lines = {}
    for number, log in enumerate(logs):
        lane, text = (log["origin"], log["source"] or ""), normal(log, ignore)
        if not any(word in log["message"] or word in lane for word in ignore):
            said[lane, text] += 1
            lines[lane, text, said[lane, text]] = ComparedLine(number, log)
    return lines


def compare(passing: list[Lines], failing: list[Lines]) -> Table:
    everywhere = _in_all([*passing, *failing])
    passing, failing = ([_clocked(lines, everywhere) for lines in side] for side in (passing, failing))
    good, bad = _only_in(passing, failing), _only_in(failing, passing)
    differences = [
        _difference(lane, _first(good, lane), _first(bad, lane))
        for lane in dict.fromkeys(key[0] for key in (*bad, *good))
    ]
    differences += _reordered(passing, failing)
    # A finding is the symptom, so it comes last however early it is.
    differences.sort(key=lambda pair: (pair[1]["origin"] == "check", pair[0]))
    varying = {key for lines in (*passing, *failing) for key in lines} - {*everywhere, *good, *bad}
    return {
        "firstDifference": differences[0][1] if differences else None,
        "laterDifferences": [difference for _, difference in differences[1:_DIFFERENCES_MAX]],
        "differencesLeftOut": max(0, len(differences) - _DIFFERENCES_MAX),
        "linesInCommon": len(everywhere),
        "linesThatVaryAnyway": len(varying),
    }


def _clocked(lines: Lines, everywhere: Lines) -> Lines:
    counts = itertools.accumulate((key in everywhere for key in lines), initial=0)
    return {key: line._replace(shared_before=count) for (key, line), count in zip(lines.items(), counts, strict=False)}


def _in_all(side: list[Lines]) -> Lines:
    return {key: line for key, line in side[0].items() if all(key in lines for lines in side[1:])}


def _only_in(side: list[Lines], other: list[Lines]) -> Lines:
    return {key: line for key, line in _in_all(side).items() if not any(key in lines for lines in other)}


def _first(lines: Lines, lane: Lane) -> ComparedLine | None:
    return next((line for key, line in lines.items() if key[0] == lane), None)


def _difference(lane: Lane, good: ComparedLine | None, bad: ComparedLine | None, kind: str | None = None) -> Placed:
    difference: Table = {
        "kind": kind or _kind_of(good, bad),
        "origin": lane[0],
        "source": lane[1] or None,
        "passing": _shown(good),
        "failing": _shown(bad),
    }
    first, second = (json.loads(line.log["data"] or "null") if line else None for line in (good, bad))
    if isinstance(first, dict) and isinstance(second, dict):
        differing = [key for key in first | second if first.get(key) != second.get(key)]
        difference["keys"] = [key for key in differing if not _INCIDENTAL_KEY.search(key)][:_KEYS_MAX]
    return min((line.shared_before, line.position) for line in (good, bad) if line), difference


def _kind_of(good: ComparedLine | None, bad: ComparedLine | None) -> str:
    if good and bad:
        return "differs"
    return "only-when-failing" if bad else "only-when-passing"


def _reordered(passing: list[Lines], failing: list[Lines]) -> list[Placed]:
    """The first two lines that all have, and that always come in one order when it passes and in the other when not."""
    common = _in_all([*passing, *failing])
    good, bad = ([key for key in side[0] if key in common] for side in (passing, failing))
    for one, other in zip(good, bad, strict=True):
        # Across lanes, one run a side cannot tell a race from the usual interleaving; nor are two pipes in any order.
        is_telling = one[0] == other[0] or (one[0][0] == other[0][0] == "probe")
        if one != other and is_telling:
            kept = all(lines[one].position < lines[other].position for lines in passing)
            if kept and all(lines[other].position < lines[one].position for lines in failing):
                return [_difference(other[0], passing[0][one], failing[0][other], "order")]
    return []


def _shown(line: ComparedLine | None) -> Table | None:
    if line is None:
        return None
    log = line.log
    if data := log["data"]:
        data = json.loads(data) if len(data) < _WHOLE_DATA_CHARS else cut(data, 1000)
    return {
        "executionId": log["execution"],
        "logId": log["id"],
        "message": cut(log["message"], 500),
        "data": data,
        "hypothesisId": log["hypothesisId"],
    }
