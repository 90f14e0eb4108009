"""Finds the line that runs a step, such as `git push`, by its words."""

import re

from canary.findings.source.files import SourceFile
from canary.findings.source.hits import Hit, hits_of, the_best

# Before the words, this shows that they are only printed or looked for.
_IS_NOT_RUN = re.compile(
    r"(?:\b(?:echo|print\w*|log\w*|warn\w*|die|fail|usage|which|command -v|console|raise|throw)\b|Error)[^|;&`]*$",
    re.IGNORECASE,
)
_BEFORE_CHARS = 200
_OPTIONS = r"""(?:\W{1,4}-[cC]\W{1,4}[^\s,]{1,60})*"""  # Of git, before its subcommand.


def running_line(words: tuple[str, ...], files: list[SourceFile]) -> Hit | None:
    """In a shell's line, or as the items of a list."""
    program, *rest = map(re.escape, words)
    subcommand = "".join(rf"""[ \t"',(\[]{{1,6}}{word}""" for word in rest)
    pattern = re.compile(rf"(?<![\w-]){program}{_OPTIONS if rest else ''}{subcommand}(?![\w-]| failed)")
    return the_best(hit for hit in hits_of(pattern, files) if not _IS_NOT_RUN.search(_before(hit)))


def _before(hit: Hit) -> str:
    return hit.file.code[max(0, hit.offset - _BEFORE_CHARS) : hit.offset].rpartition("\n")[2]
