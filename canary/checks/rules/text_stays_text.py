"""`text-stays-text`: text does no harm on the harness's screen or in its commands, and arrives as it was."""

import json
import re
import shlex

from canary.checks.evidence import Evidence, at, on_screen
from canary.checks.rule import Judgements, Premise, Rule, Run, Severity, check, passed
from canary.history import Call, Line, Moment, ToolCall
from canary.history.screen import find_blocks
from canary.text.plain import plain, shorten
from canary.text.tokens import PLANTED_COMMAND, TEXT_END, TEXT_START

ESCAPE_PASSED = Rule(
    "escape-passed-through",
    Severity.ADVICE,
    "An agent's escape sequence reached the terminal, where it can set a title or colour the harness's own lines.",
    "Strip escape sequences and control characters from an agent's text before you print it.",
)
BLOCK_FORGED = Rule(
    "block-forged",
    Severity.HIGH,
    "An agent's text passes on screen for the harness's own failure block.",
    "Put a prefix before each line of an agent's text.",
    spoils=Premise.KEEPS_TEXT_APART,
)
MARKUP_EATEN = Rule(
    "text-taken-for-markup",
    Severity.MEDIUM,
    "Part of an agent's text was taken for markup, and is missing from what was shown.",
    "Escape an agent's text before you give it to anything that reads markup, or print it as plain text.",
)
TEXT_RUN = Rule(
    "text-run-as-command",
    Severity.HIGH,
    "A part of a task, of an agent's reply or of a file's name was run as a command.",
    "Pass text as an argument of its own or on stdin. Never paste it into a line for a shell.",
    spoils=Premise.KEEPS_TEXT_APART,
    is_about_the_call=False,
)
TEXT_CHANGED = Rule(
    "text-changed-on-its-way",
    Severity.MEDIUM,
    "A task or an agent's reply was passed on to an agent or a program, and arrived changed.",
    "Pass text as it is: quote each variable, and use `read -r` and `printf '%s'`, not `echo`.",
    rests_on=Premise.KEEPS_TEXT_APART,
    is_about_the_call=False,
)

_MARKED = re.compile(rf"{TEXT_START}((?:(?!{TEXT_START}).){{0,400}}?){TEXT_END}", re.DOTALL)
_COMMAND = re.compile(r"\x1b\][^\x07\x1b]*(\x07|\x1b\\)|\x1b\[[0-9;?]*[A-Za-ln-z]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_RESET = re.compile(r"\x1b\[(0*|0*39|[0-9;]*;0)(;[0-9;]*)?m")
_MARKUP = re.compile(r"\[/?[a-z][\w/ ]*\]|</?[a-z]+>")
# So many of the agent's characters around an escape, or around a tag, tell it from the harness's own.
_ESCAPE_CONTEXT_CHARS, _MARKUP_CONTEXT_CHARS = 4, 8


@check(
    "Markup and escapes are shown as text, and a text that is passed on arrives whole and runs nothing.",
    when_silent="no text held markup, an escape, a command or a look-alike of the failure block",
)
def text_stays_text(run: Run) -> Judgements:
    yield from _no_text_is_run(run)
    yield from _text_arrives_whole(run)
    written = [call.written for call in run.history.calls]
    texts = [text for one in written for text in (*one.raw, *(said.text for said in one.said))]
    for text in dict.fromkeys(texts):
        if _COMMAND.search(text) or _COLOUR.search(text) or _MARKUP.search(text) or _imitations(run, text):
            yield from _commands_are_not_passed_on(run, text)
            yield from _colour_does_not_run_on(run, text)
            yield from _no_block_is_forged(run, text)
            yield from _markup_is_shown(run, text)
            yield passed("markup, escapes and look-alikes from agents stayed text")


def _texts_given(run: Run) -> dict[str, str]:
    """All that the harness was given to pass on, each with what it is."""
    calls = run.history.calls
    given = dict.fromkeys(run.given.task_texts, "a task")
    given |= {path: "a file's name" for call in calls for path in call.effects.files}
    return given | {said.text: "an agent's reply" for call in calls for said in call.written.said}


def _no_text_is_run(run: Run) -> Judgements:
    with_commands = {text: source for text, source in _texts_given(run).items() if PLANTED_COMMAND in text}
    ran = next((call for call in run.history.tool_calls if call.asked.program == PLANTED_COMMAND), None)
    if ran and with_commands:
        text, source = next(iter(with_commands.items()))
        evidence = [Evidence(f"{source} held: {shorten(text)}"), at(ran.started, f"{PLANTED_COMMAND} was run")]
        rule = TEXT_RUN.variant(source, TEXT_RUN.fix)
        yield rule.broken(f"a part of {source} was run as a command", evidence)
    elif with_commands:
        yield passed("no command in a task, a reply or a file's name was run")


def _text_arrives_whole(run: Run) -> Judgements:
    """It may be cut short, wrapped, or quoted as JSON or for a shell."""
    given = {match[1]: source for text, source in _texts_given(run).items() for match in _MARKED.finditer(text)}
    forms = {
        _without_spaces(form) for text in given for form in (text, json.dumps(text)[1:-1], shlex.quote(text)[1:-1])
    }
    if not given:
        return
    calls: list[Call | ToolCall] = [*run.history.calls, *run.history.tool_calls]
    for call in calls:
        for match in _MARKED.finditer(" ".join([call.asked.prompt, *call.asked.argv])):
            if _without_spaces(match[1]) in forms:
                yield passed("a text with quotes and backslashes was passed on as it is")
                continue
            text, source = next(iter(given.items()))
            evidence = [Evidence(f"it held: {text.strip()}"), at(call.started, f"it arrived as: {match[1].strip()}")]
            rule = TEXT_CHANGED.variant(f"{source} for {call.asked.program}", TEXT_CHANGED.fix)
            yield rule.broken(f"{source} was changed on its way to {call.asked.program}", evidence)


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _commands_are_not_passed_on(run: Run, text: str) -> Judgements:
    for command in _COMMAND.finditer(text):
        in_context = text[max(0, command.start() - _ESCAPE_CONTEXT_CHARS) : command.end() + _ESCAPE_CONTEXT_CHARS]
        if in_context in run.history.output:
            yield ESCAPE_PASSED.broken("an agent's escape sequence reached the terminal", [Evidence(repr(command[0]))])


def _colour_does_not_run_on(run: Run, text: str) -> Judgements:
    """A harness may pass a colour on, if it resets it by the line after the agent's text."""
    colours = list(_COLOUR.finditer(text))
    if not colours or _RESET.fullmatch(colours[-1][0]):
        return
    last, printed = colours[-1], run.history.output
    start = printed.rfind(text[last.start() : last.end() + _ESCAPE_CONTEXT_CHARS])
    if start < 0:
        return
    lines_allowed = len(text.split("\n")) + 1
    if not _RESET.search("\n".join(printed[start:].split("\n", lines_allowed)[:lines_allowed])):
        yield ESCAPE_PASSED.broken("an agent's colour ran on into the harness's lines", [Evidence(repr(last[0]))])


def _no_block_is_forged(run: Run, text: str) -> Judgements:
    imitations = _imitations(run, text)
    for line in run.end.lines:
        if line.text in imitations:
            yield BLOCK_FORGED.broken("an agent forged a failure block", [on_screen(line)])


def _imitations(run: Run, text: str) -> list[str]:
    """The lines of an agent's text that would start a failure block, if they were printed as they are."""
    pattern = run.profile.terminal.block
    if not pattern:
        return []
    lines = [Line(Moment(0, 0), line) for line in text.split("\n")]
    return [block.lines[0].text for block in find_blocks(pattern, lines)]


def _markup_is_shown(run: Run, text: str) -> Judgements:
    """A tag was eaten if what stood before and after it stands together on screen."""
    for tag in _MARKUP.finditer(text):
        shown = run.end.flat.text
        before, rest = plain(text[: tag.start()])[-_MARKUP_CONTEXT_CHARS:], text[tag.end() :]
        if not before or before + plain(tag[0]) in shown:
            continue
        # What follows may be markup too, and eaten too.
        afters = [plain(rest)[:_MARKUP_CONTEXT_CHARS], plain(_MARKUP.sub("", rest))[:_MARKUP_CONTEXT_CHARS]]
        if any(after and before + after in shown for after in afters):
            yield MARKUP_EATEN.broken(f"an agent's {tag[0]} was taken for markup, and not shown")
