"""A profile in the making, for `canary init`: its command and files from the user's folder, and its text."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from canary.model.document import leaves_workspace, read_text
from canary.model.errors import InputError
from canary.model.toml_text import toml

_FILE_BYTES_MAX = 64 << 10
_FILES_MAX = 40
_CODE = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".jar", ".go")
_NOT_A_PROMPT = re.compile(r"(readme|changelog|licen[sc]e|contributing|security|code_of_conduct)\b", re.IGNORECASE)
_MAY_HOLD_KEYS = re.compile(r"(^|/)\.env|secret|credential|\.(pem|key)$", re.IGNORECASE)
_MARKER = re.compile(r"<promise>[^<>\n]{1,40}</promise>|\b[A-Z_]*(?:_DONE|COMPLETED?|FINISHED)\b|\bDONE\b|STATUS: done")


def literal(text: str) -> str:
    """A template that gives `text`."""
    return re.sub(r"\{[{%]|\{##", lambda match: f"{{{{ {match[0]!r} }}}}", text)


@dataclass
class Draft:
    name: str
    command: list[str] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    work: str = "iterations"
    says_done: str | None = None
    lenient: bool = False
    transcripts: list[str] = field(default_factory=list)
    journal: str | None = None

    def text(self) -> str:
        def optional(key: str, value: object, example: object, about: str) -> str:
            return f"# {about}\n{'' if value else '# '}{key} = {toml(value or example)}"

        def section(name: str, value: object) -> str:
            return f"\n{'' if value else '# '}[{name}]"

        parts = [
            "# Written by `canary init`. Strings are Jinja2 templates, and paths are in a fresh workspace.",
            "# A check whose key is missing skips, so each key that you fill in grades more.",
            "version = 1",
            f"name = {toml(self.name)}",
            f"command = {toml(self.command)}",
            "# `iterations`: call n plays task n. `tasks`: each call's prompt says which task it is.",
            f"work = {toml(self.work)}",
            optional("timeout_args", None, ["--timeout", "{{ seconds }}"], "How to limit an agent's time."),
            optional("fail_fast", None, True, "If it is meant to stop at its first failure."),
            "\n[files]",
            *(f"{toml(name)} = {_block(text)}" for name, text in self.files.items()),
            "\n[agent]",
            optional("says_done", self.says_done, "ALL_DONE", "What an agent says when the work is complete."),
            optional("lenient", self.lenient, True, "Go on where the real CLI would refuse the call."),
            "\n[terminal]",
            optional("success", None, "all tasks completed", "A regex of how it claims that the run went well."),
            optional("done", None, r"iteration \d+ ok", "The same for one call. Without it, a false `ok` goes unseen."),
            optional("failed", None, r"iteration \d+ failed", "How it says that one call failed."),
            section("transcript", self.transcripts),
            optional("files", self.transcripts, ["logs/*.log"], "Where it keeps what agents wrote."),
            section("journal", self.journal),
            optional("path", self.journal, "run.log", "Where it keeps every line that it prints."),
        ]
        return "\n".join(parts) + "\n"


def _block(text: str) -> str:
    fits = "'''" not in text and not text.endswith("'") and not re.search("[\x00-\x08\x0b-\x1f\x7f]", text)
    return f"'''\n{text}'''" if fits else toml(text)


def draft_from(command: list[str], profile_dir: Path) -> Draft:
    """Programs stay where they are. What they read is copied, since a case runs in a workspace of its own."""
    draft = Draft(Path(command[0]).stem)
    sources: list[str] = []
    for index, word in enumerate(command):
        prefix, name = re.fullmatch(r"(--[\w-]+=)?(.*)", word, re.DOTALL).groups("")  # type: ignore[union-attr]
        path = Path(name)
        exists = os.path.exists(name) and (index > 0 or "/" in name)
        if exists and _is_program(path, is_first_word=index == 0):
            near = os.path.relpath(path.absolute(), profile_dir.absolute())
            draft.command.append(prefix + (literal(name) if path.is_absolute() else f"{{{{ profile_dir }}}}/{near}"))
            draft.name = path.stem if not sources else draft.name
            sources.append(_small_text(path) or "")
            continue
        draft.command.append(literal(word))
        if exists and not leaves_workspace(name):
            _copy(draft, sorted(path.rglob("*")) if path.is_dir() else [path])
    _copy(draft, _files_beside("".join(sources)))
    draft.says_done = find_marker([*command, *draft.files.values(), *sources])
    return draft


def _is_program(path: Path, is_first_word: bool) -> bool:
    return path.is_file() and (is_first_word or path.suffix in _CODE or os.access(path, os.X_OK))


def _files_beside(source_code: str) -> list[Path]:
    """What the harness may read in the current folder: Markdown that could be a prompt, and what its code names."""
    files = (path for path in sorted(Path().iterdir()) if path.is_file() and path.suffix not in (*_CODE, ".log"))
    return [path for path in files if _may_be_prompt(path) or path.name in source_code]


def _may_be_prompt(path: Path) -> bool:
    return path.suffix == ".md" and not _NOT_A_PROMPT.match(path.name)


def find_marker(texts: list[str]) -> str | None:
    return next((match[0] for text in texts if (match := _MARKER.search(text))), None)


def _copy(draft: Draft, paths: list[Path]) -> None:
    for path in paths:
        wanted = len(draft.files) < _FILES_MAX and ".git" not in path.parts and not _MAY_HOLD_KEYS.search(str(path))
        if wanted and (text := _small_text(path)) is not None:
            draft.files[str(path)] = literal(text)


def _small_text(path: Path) -> str | None:
    try:
        text = read_text(path) if path.is_file() and path.stat().st_size <= _FILE_BYTES_MAX else None
    except InputError:
        return None
    return None if text is None or "\0" in text else text
