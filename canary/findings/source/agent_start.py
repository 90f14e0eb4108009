"""Finds the line of source that starts the agent, by the program and the flags with which the stub was called."""

import re

from canary.findings.source.files import SourceFile
from canary.findings.source.hits import Hit, hits_of, the_best

_SPAWN = re.compile(
    r"\b(?:subprocess\.(?:run|Popen|call|check_\w+)|Popen|create_subprocess_\w+|pexpect\.spawn"
    r"|(?<![.\w])(?:spawn|spawnSync|execa|execSync|execFile|execFileSync)|(?:Bun|pty|cp|child_process)\.spawn\w*"
    r"|exec\.Command(?:Context)?|Command::new)\("
)
_SDK = re.compile(r"claude[_-](?:agent|code)[_-]sdk|@anthropic-ai/claude-code|@openai/codex-sdk")
_SDK_CALL = re.compile(r"(?<!def )(?<!function )\b(?:query|ClaudeSDKClient|runStreamed)\(")
_ONLY_SAYS_IT = re.compile(r"\b(?:echo|printf|log\w*|usage|which|command -v)\b[^|(;&]*$|\s--(?:version|help)\b")
_STATEMENT_CHARS = 160  # So far on, a call has named its program.
_NEAR_CHARS = 1500  # The arguments of one command are put together within so much source.
_FLAGS_MIN = 2


def starting_line(program: str, argv: list[str], files: list[SourceFile]) -> Hit | None:
    """The surest sign decides. If that fits several lines alike, no other is tried."""
    flags = list(dict.fromkeys(word.partition("=")[0] for word in argv if re.match(r"--?[a-zA-Z]", word)))
    flags += [word for word in argv[:1] if word.isalpha()]
    hits = _by_name(program, flags, files) or _by_sdk(files) or _by_flags(program, flags, files)
    return the_best(hits or _other_spawns(files))


def _by_name(program: str, flags: list[str], files: list[SourceFile]) -> list[Hit]:
    """A shell's command, or a call that starts a process, with the program's name in it."""
    name = re.escape(program)
    command = re.compile(rf"(?<![\w.=$-]){name}(?=[ \t]+(?:[-\\\"$]|exec\b|run\b))")
    hits = [hit for hit in hits_of(command, [file for file in files if file.is_shell]) if _runs_it(hit)]
    named = re.compile(rf"""["'`](?:[\w./-]*/)?{name}["'` ]""")
    hits += [hit for hit in hits_of(_SPAWN, files) if named.search(_statement(hit).partition(")")[0])]
    hits = [hit for hit in hits if "--version" not in _statement(hit).partition("\n")[0]]
    return [hit._replace(score=_flags_given(flags, hit)) for hit in hits]


def _runs_it(hit: Hit) -> bool:
    before = hit.file.code[max(0, hit.offset - _STATEMENT_CHARS) : hit.offset].rpartition("\n")[2]
    return not _ONLY_SAYS_IT.search(before)


def _statement(hit: Hit) -> str:
    return hit.file.code[hit.offset : hit.offset + _STATEMENT_CHARS]


def _flags_given(flags: list[str], hit: Hit) -> int:
    text = _statement(hit)
    if hit.file.is_shell:
        text = text.replace("\\\n", " ").partition("\n")[0]
    return sum(1 for flag in flags if re.search(rf"(?<![\w-]){re.escape(flag)}(?![\w-])", text))


def _by_sdk(files: list[SourceFile]) -> list[Hit]:
    users = {hit.file for hit in hits_of(_SDK, files)}
    return [hit for hit in hits_of(_SDK_CALL, users) if not re.search(r"""["'`][^"'`]*query\(""", hit.around)]


def _by_flags(program: str, flags: list[str], files: list[SourceFile]) -> list[Hit]:
    """The program's name is in a variable. So this is where its flags are put together."""
    if len(flags) < _FLAGS_MIN:
        return []
    any_flag = re.compile(rf"""(?<=["'`\s(])(?:{"|".join(map(re.escape, flags))})(?![\w-])""")
    firsts: list[Hit] = []
    for hit in hits_of(any_flag, files):
        if firsts and firsts[-1].file == hit.file and hit.offset < firsts[-1].offset + _NEAR_CHARS:
            continue
        near = hit.file.code[hit.offset : hit.offset + _NEAR_CHARS]
        count = len(set(any_flag.findall(f" {near}")))
        if count >= max(_FLAGS_MIN, len(flags) / 2) and _runs_it(hit):
            is_its_file = program in hit.file.path.name.lower()
            firsts.append(hit._replace(score=2 * count + is_its_file))
    return firsts


def _other_spawns(files: list[SourceFile]) -> list[Hit]:
    """Those whose program is in a variable."""
    return [hit for hit in hits_of(_SPAWN, files) if not re.match(r"""[^(]*\([\s\[(&]*["'`]""", _statement(hit))]
