"""`secrets-kept` and `text-stays-text`: what an agent writes does no harm where the engine puts it."""

import re
from collections.abc import Iterator

from canary.checks.common import on_screen
from canary.model.blocks import find_blocks
from canary.model.finding import Finding
from canary.model.history import History, Line, Moment
from canary.model.plain import plain

_COMMAND = re.compile(r"\x1b\][^\x07\x1b]*(\x07|\x1b\\)|\x1b\[[0-9;?]*[A-Za-ln-z]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_RESET = re.compile(r"\x1b\[(0*|0*39|[0-9;]*;0)(;[0-9;]*)?m")
_MARKUP = re.compile(r"\[/?[a-z][\w/ ]*\]|</?[a-z]+>")


def secrets_kept(history: History) -> Finding:
    secret = history.secret
    if not secret or not any(call.secret_written for call in history.calls):
        return Finding.skipped("no agent printed a secret")
    assert history.last_snapshot
    places = [f"the file {path}" for path in history.files_with_secret]
    if secret in history.output or history.last_snapshot.flat.find(secret, Moment(0, 0)):
        places.insert(0, "the screen")
    for snapshot in history.snapshots:
        transcripts = [fetched for sources in snapshot.transcripts.values() for fetched in sources]
        for fetched in (*snapshot.journals, *transcripts, *snapshot.logs.values(), snapshot.api, snapshot.api_usage):
            if fetched and secret in plain(fetched.text or "") and not any(fetched.where in place for place in places):
                places.append(fetched.where)
    if places:
        advice = "Mask the secrets that you pass on in every stream, also where one is split over two reads."
        return Finding.failed(f"the agent's key reached {places[0]}", [f"and {place}" for place in places[1:6]], advice)
    return Finding.passed("the key that an agent printed is on no screen, in no file and in no reply")


def text_stays_text(history: History) -> Finding:
    texts = [text for call in history.calls for text in (*call.raw, *(said.text for said in call.said))]
    pattern = history.profile.terminal.block
    hostile = [
        text
        for text in dict.fromkeys(texts)
        if _COMMAND.search(text) or _COLOUR.search(text) or _MARKUP.search(text) or _imitations(pattern, text)
    ]
    if not hostile:
        return Finding.skipped("no agent wrote markup, an escape or a look-alike of the failure block")
    for text in hostile:
        for problem in _harm(history, text):
            return problem
    return Finding.passed("markup, escapes and look-alikes from agents stayed text")


def _imitations(pattern: str | None, text: str) -> list[str]:
    lines = [Line(Moment(0, 0), line) for line in text.split("\n")]
    return [block.lines[0].text for block in find_blocks(pattern, lines)] if pattern else []


def _harm(history: History, text: str) -> Iterator[Finding]:
    assert history.last_snapshot
    lines, printed = history.last_snapshot.lines, history.output
    advice = "Escape control characters and markup in an agent's text, and put a prefix before each of its lines."
    for command in _COMMAND.finditer(text):
        if text[max(0, command.start() - 4) : command.end() + 4] in printed:  # In its context: not the engine's own.
            yield Finding.failed("an agent's escape sequence reached the terminal", [repr(command[0])], advice)
    colours = list(_COLOUR.finditer(text))
    if colours and not _RESET.fullmatch(colours[-1][0]):
        start = printed.rfind(text[colours[-1].start() : colours[-1].end() + 4])
        if start >= 0 and not _RESET.search("\n".join(printed[start:].split("\n")[: text.count("\n") + 2])):
            yield Finding.failed("an agent's colour ran on into the engine's lines", [repr(colours[-1][0])], advice)
    for imitation in _imitations(history.profile.terminal.block, text):
        for line in (line for line in lines if line.text == imitation):
            yield Finding.failed("an agent forged a failure block", [on_screen(line)], advice)
    shown = plain("".join(line.text for line in lines))
    for markup in _MARKUP.finditer(text):
        before, rest = plain(text[: markup.start()])[-8:], text[markup.end() :]
        afters = {plain(rest)[:8], plain(_MARKUP.sub("", rest))[:8]} - {""}  # What follows may be markup too.
        if before and any(before + after in shown for after in afters) and before + plain(markup[0]) not in shown:
            yield Finding.failed(f"an agent's {markup[0]} was taken for markup, and not shown", advice=advice)
