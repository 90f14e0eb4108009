"""Finds the line that starts the agent where no stack tells it, as in shell, Go or Rust: by its program and flags."""

import re

from canary.findings.source.files import SourceFile
from canary.findings.source.hits import Hit, hits_of, the_best

_SPAWN = re.compile(
    r"\b(?:subprocess\.(?:run|Popen|call|check_\w+)|os\.(?:system|popen)|(?<![.\w])(?:spawn|exec)(?:Sync)?"
    r"|exec\.Command(?:Context)?|Command::new)\("
)
_COMMAND_IN_A_VARIABLE = re.compile(r"""(?<![\w=$"'-])"?\$\{?\w+\}?"?(?= +-)""")
# Before a word of a shell's line, this shows that the word is only printed or looked for.
_IS_NOT_RUN = re.compile(r"\b(?:echo|printf|log\w*|usage|die|which|command -v|pgrep|pkill|grep)\b[^|(;&`]*$")
_IS_A_QUERY = re.compile(r"--(?:version|help)\b")
_STATEMENT_CHARS = 300


def starting_line(program: str, argv: list[str], files: list[SourceFile]) -> Hit | None:
    """The surest sign decides. If that fits several lines alike, no other is tried."""
    flags = {word.partition("=")[0] for word in argv if re.match(r"--?[a-zA-Z]", word)}
    scripts, others = [one for one in files if one.is_shell], [one for one in files if not one.is_shell]
    spawns = [hit for hit in hits_of(_SPAWN, others) if not _IS_A_QUERY.search(_statement(hit))]
    command = re.compile(rf"(?<![\w.=$-]){re.escape(program)}(?=[ \t]+(?:[-\\\"$]|exec\b|run\b))")
    named = re.compile(rf"""[^"'`]*["'`](?:[\w./-]*/)?{re.escape(program)}["'` ]""")
    by_name = [*_commands(command, scripts), *(hit for hit in spawns if named.match(_statement(hit)))]
    if by_name:
        return the_best(hit._replace(score=_flags_given(flags, hit)) for hit in by_name)
    by_flags = [hit for hit in _commands(_COMMAND_IN_A_VARIABLE, scripts) if _flags_given(flags, hit) == len(flags)]
    if flags and by_flags:
        return the_best(by_flags)
    # In a compiled program, the one call whose program is in a variable.
    compiled = (hit for hit in spawns if hit.file.path.suffix in (".go", ".rs"))
    return the_best(hit for hit in compiled if not re.match(r'[^(]*\((?:ctx, )?\s*"', _statement(hit)))


def _commands(pattern: re.Pattern[str], scripts: list[SourceFile]) -> list[Hit]:
    hits = []
    for hit in hits_of(pattern, scripts):
        before = hit.file.code[max(0, hit.offset - _STATEMENT_CHARS) : hit.offset].rpartition("\n")[2]
        if not _IS_NOT_RUN.search(before) and not _IS_A_QUERY.search(_statement(hit)):
            hits.append(hit)
    return hits


def _statement(hit: Hit) -> str:
    """From the hit to the end of its command or, roughly, of its call."""
    text = hit.file.code[hit.offset : hit.offset + _STATEMENT_CHARS]
    if hit.file.is_shell:
        return text.replace("\\\n", " ").partition("\n")[0]
    return re.split(r";|\)\n(?!\s*\.)", text)[0]


def _flags_given(flags: set[str], hit: Hit) -> int:
    return len(flags.intersection(re.findall(r"(?<![\w-])--?[\w-]+", _statement(hit))))
