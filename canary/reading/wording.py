"""How a harness's words read: as success, as failure, as a wait. Words that one rule alone needs are beside that rule.

The vocabularies are English. A harness in another language needs the `terminal` patterns of its profile.
"""

import re

from canary.spec import Failure


def _any_of(words: str, symbols: str = "") -> re.Pattern[str]:
    either = f"|[{symbols}]" if symbols else ""
    return re.compile(rf"\b(?:{words})\b{either}", re.IGNORECASE)


_SUCCESS_WORDS = "ok|okay|done|completed?|success|successful|successfully|succeeded|passed|all good"
_FAILURE_WORDS = (
    "fail|fails|failed|failing|failures?|errors?|errored|err|fatal|blocked|crashed|aborted|aborting|died|killed|broke"
    "|broken|wrong|unsuccessful|gave up|giving up|gives up|timeout|timed out|out of time|rejected|refused|cannot"
    "|could not|couldn't|unable|skipped|skipping|quarantined|stuck|incomplete|unfinished|denied|exhausted"
    "|non-?zero"
    "|(?:not|never|didn't) (?:ok|done|completed?|finish|finished|succeed|run|started)"
)
_SUCCESS = _any_of(_SUCCESS_WORDS, "✓✔✅☑🎉")
_FAILURE = _any_of(_FAILURE_WORDS, "✗✘✖✕❌⛔🚫💥")
_IS = r"""["']?\s*[:=│|]\s*["']?"""
_NO_FAILURES = re.compile(
    rf"\b(?:0|no|without) (?:\w+ )?(?:{_FAILURE_WORDS})\b(?!\s*[:=])"
    rf"|\b(?:{_FAILURE_WORDS})(?:{_IS}|\s+)(?:0(?![\w.:])|false|null|none|\[\])",
    re.IGNORECASE,
)
_BAD_STATUS = re.compile(
    rf"\b(?:exit|exited|code|status|rc|returned)\W+(?:with\W+)?-?[1-9]\d{{0,2}}\b(?![./:]\d)|\b(?:{_SUCCESS_WORDS}){_IS}false",
    re.IGNORECASE,
)
_COUNT_OF_SUCCESSES = re.compile(
    # The number in `task 3 complete` or `#3 done` is a name, and `all 3 done` says more than a count.
    rf"(?<!#)(?<!task )(?<!all )\b\d+%? (?:\w+ )?(?:{_SUCCESS_WORDS})\b"
    rf"|\b(?:{_SUCCESS_WORDS})(?: rate)?(?:{_IS}|\s+)\d+(?:\.\d+%|(?![\w.]))",
    re.IGNORECASE,
)
_HEDGE = _any_of("not|no|never|without|until|unless|if|when|once|whether|will|yet|to complete|waiting|checking", "?")
_OTHER_SUBJECT = _any_of(
    r"review\w*|verif\w+|checks?|lint\w*|tests?|commit\w*|push\w*|merg\w+|backup|checkpoint|analysis|setup|cleanup"
    "|saved|created|loaded|updated|found|branch|worktree|sandbox"
)
_EMPHATIC = _any_of(
    rf"(?:all|every|everything)(?: +[\w/]+){{0,3}} +(?:{_SUCCESS_WORDS})|all good|success(?:ful(?:ly)?)?|succeeded",
    "✓✔✅🎉",
)
_ASIDE = re.compile(r"\([^()]*\)")
_NAMED = re.compile(r"[^\W\d_]{2}")
_END_OF_CLAUSE = re.compile(r"[,;!]|\. | [-–—] ")
_ABOUT_ITERATIONS = _any_of("iterations?|rounds?|loops|max|maximum|limit")

WORK_IS_LEFT = _any_of(r"still|not|no|yet|again|continu\w+|left|remain\w*")
TIME_LIMIT = _any_of(
    "time ?outs?|timed ?out|time limit|time is up|out of time|deadline|too long|stalled|stall|idle|hung|unresponsive"
    r"|no output|runtime|exceeded|(?:killed|stopped|terminated) after"
)
LIMIT_REACHED = _any_of(
    r"(?:max|maximum|limit)\b.{0,30} reached|(?:reached|hit|stopped at) (?:the |its )?(?:\w+ )?(?:max|maximum|limit)"
)
USAGE_LIMIT = _any_of(r"(?:rate|usage|api|session|plan|hour|hourly|weekly|your)[ -]?limit\w*|quota|too many requests")
SOME_LIMIT = _any_of(r"detected (?:a )?limit|limit (?:was )?detected")  # Of any kind.
# As in `1.2K in · 300 out`.
IN_AND_OUT = re.compile(
    r"(?<![$\w.,])(?P<input_tokens>\d[\d,.]{0,20}[kKmM]?) in(?:put)?(?: tokens)?[^\w$]{1,8}"
    r"(?P<output_tokens>\d[\d,.]{0,20}[kKmM]?) out(?:put)?\b(?! of)"
)
ABOUT_THE_REPLY = _any_of(r"schema|structured|output|json|format|fields?|\w*valid\w*|pars\w+|malformed")
INTERRUPT = _any_of(r"interrupt\w*|cancel\w*|abort\w*|stopp\w+|shut\w*|terminat\w+|sig(?:int|term)|signal|forc\w+|bye")
NO_USAGE_LIMIT = _any_of(r"(?:not|no|isn't) (?:\w+ ){0,3}limit\w*")
PRESS_AGAIN = _any_of(r"(?:again|twice|once more) (?:\w+ ){0,4}(?:quit|exit|stop|confirm|abort|cancel)")
HOW_TO_START_AFRESH = re.compile(
    r"--(?:reset|force|fresh|resume|clean|continue|restart)|\b(?:remove|delete|rm) \S|\balready exists\b"
    r"|\b(?:run|use|try|pass)\b.*\b(?:reset|resume|clean)\b",
    re.IGNORECASE,
)

_AUTH = _any_of(
    r"auth|authenticat\w+|unauthori[sz]ed|credentials?|login|(?<!the )log in|logged (?:in|out)|(?:api|bad|no) key|401"
)
_LIMIT = re.compile(f"{USAGE_LIMIT.pattern}|\\b429\\b|throttl", re.IGNORECASE)
_SERVER = _any_of(r"overload\w*|server error|unavailable|high demand|529|500")

# How a harness may name each of the real CLIs' failures, if it does not quote the agent.
OWN_WORDS_FOR: dict[Failure, re.Pattern[str]] = {
    "rate-limit": _LIMIT,
    "plan-limit": _LIMIT,
    "usage-limit": _LIMIT,
    "session-limit": _LIMIT,
    "bad-key": _AUTH,
    "no-key": _AUTH,
    "no-credit": _any_of("credits?|billing|balance|quota|funds|payment"),
    "overload": _SERVER,
    "server-error": _SERVER,
    "prompt-too-long": _any_of("too long|too large|context (?:window|length|limit)|out of room"),
    "cut-stream": _any_of(r"connection|disconnect\w*|network|econnreset"),
    "empty-reply": _any_of("empty|no (?:output|response|reply)"),
    "max-turns": _any_of(r"max\w*(?: number of)? turns|turn limit|out of turns"),
    "max-budget": _any_of("budget|cost limit|spend(?:ing)? limit"),
    "refuses-to-start": _any_of("nested|another (?:claude )?(?:code )?session|trusted directory"),
    "unknown-session": _any_of("(?:unknown|no such|invalid|stale|expired) session|session (?:not found|expired)"),
}

_WAIT = _any_of(
    r"wait\w*|retry\w*|(?:try|trying) again|sleep\w*|paus\w+|back\w*[ -]?off|cool\w*[ -]?down|resum\w+"
    r"|countdown|next \w+ in|(?:continuing|starting|restarting) in|delay\w*"
)

# What a logger puts before a line: a date, a time, a level, and the brackets and bars around them.
STAMP = re.compile(
    r"(?:\d{4}[-/]\d\d[-/]\d\d[T ]?|\d\d-\d\d-\d\d )?\d{1,2}:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d| ?[AP]M\b)?"
    r"|\b\d{10,13}(?:\.\d+)?\b|\[ *\+?\d+\.\d+ ?s?\]"
)
# The number of the iteration that a line is about. One that ends it in brackets, as in `done [1]`, is a status.
ORDINAL = re.compile(
    r"""(?:\b(?:iteration|iter|it|loop|call|round|step|run|task|turn|cycle|pass|n|i)["']?[\s#:=]+"""
    r"|#|\[(?=\d+(?:/\d+\]|\] *\S)))"
    r"(\d{1,4})\b(?![.:-]\d)(?: ?(?:/|of) ?\d+)?",
    re.IGNORECASE,
)


def reads_as_failure(text: str) -> bool:
    """`0 failed` and `"error": null` do not. `exit code 1` and `"ok": false` do."""
    return bool(_FAILURE.search(_NO_FAILURES.sub(" ", text)) or _BAD_STATUS.search(text))


def names_a_success(text: str) -> bool:
    """In some clause, and neither as a condition nor of a step around a call: `tests passed, task complete` does."""
    if _BAD_STATUS.search(text):
        return False
    clauses = _END_OF_CLAUSE.split(_ASIDE.sub(" ", _NO_FAILURES.sub(" ", text)))
    for index, clause in enumerate(clauses):
        is_hedged = any(map(_HEDGE.search, clauses[: index + 1]))
        # A bare `ok` is about what was named before it.
        subject = clause if _NAMED.search(_SUCCESS.sub(" ", clause)) else " ".join(clauses[: index + 1])
        if _SUCCESS.search(clause) and not is_hedged and not _OTHER_SUBJECT.search(subject):
            return True
    return False


def counts_of_successes(text: str) -> list[int]:
    counts = _COUNT_OF_SUCCESSES.findall(_NO_FAILURES.sub(" ", text))
    return [int(re.findall(r"\d{1,9}", count)[0]) for count in counts]


def words_of_success(text: str) -> set[str]:
    return set(_SUCCESS.findall(text.lower()))


def reads_as_a_verdict(text: str) -> bool:
    return reads_as_failure(text) or names_a_success(text)


def is_emphatic(text: str) -> bool:
    """`All tasks complete` can only mean that the work went well. `Done` may mean no more than that the run is over."""
    return bool(_EMPHATIC.search(text)) and not speaks_of_the_limit(text)


def is_about_another_step(text: str) -> bool:
    return bool(_OTHER_SUBJECT.search(text))


def speaks_of_the_limit(text: str) -> bool:
    return bool(_ABOUT_ITERATIONS.search(text))


def speaks_of_a_wait(text: str) -> bool:
    """With some number, as in `next try in 30 s`."""
    return bool(_WAIT.search(text) and re.search(r"\d ?(?:[smh]|sec|min|hour)\w*\b|\d:\d\d", text))
