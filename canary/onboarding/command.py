"""The first draft: the command as it was typed, but aimed at a case's copy of the project and not at the project."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from canary.onboarding.clues import Clues
from canary.onboarding.draft import Draft, escaped, literal
from canary.spec import ProfileFile
from canary.spec.profile import Edit
from canary.spec.server import Request, Server
from canary.spec.version import VERSION

_LAUNCHERS = re.compile(r"(?:ba|z|da)?sh|python[\d.]*|node|bun|deno|tsx|npx|ruby|perl|env|uv|run|exec|\w+=.*|-.*")
_WORKSPACE, _PORT = "{{ workspace }}", "{{ port }}"


class Given(NamedTuple):
    """What the user says that the harness needs."""

    env: dict[str, str]
    files: dict[str, str]
    from_home: list[str]
    submit: str | None = None  # A shell line that hands a server one task.
    sandbox: bool = True


def first_draft(command: list[str], profile_dir: Path, given: Given) -> Draft:
    keys = ProfileFile(
        version=VERSION,
        name=_name_of(command),
        command=[_for_a_case(word, profile_dir) for word in command],
        work="tasks" if given.submit else "iterations",
        server=Server(submit=Request(command=given.submit)) if given.submit else None,
        sandbox=given.sandbox,
        project=os.path.relpath(Path.cwd(), profile_dir.resolve()),
        fail_on="medium",
        env={name: _aimed_at_the_copy(value) for name, value in given.env.items()},
        files={_in_home(literal(name)): _aimed_at_the_copy(text) for name, text in given.files.items()},
        from_home=given.from_home,
    )
    return Draft(keys)


def kept_out_of_the_project(draft: Draft, clues: Clues) -> Draft:
    """A script that says `cd /home/me/project` would have the stubs work in the user's own folder."""
    pattern = _project_path()
    names = dict.fromkeys(name for name in (*clues.named, *clues.settings) if re.search(pattern, clues.files[name]))
    return draft.with_keys(edit=[Edit(name, pattern, _WORKSPACE) for name in names])


def _name_of(command: list[str]) -> str:
    """The script's, and not its interpreter's."""
    words = (word for word in command if not _LAUNCHERS.fullmatch(Path(word).name) and not re.search(r"\s", word))
    return Path(next(words, command[0])).stem or "harness"


def _for_a_case(word: str, profile_dir: Path) -> str:
    flag, equals, value = word.partition("=") if re.match(r"[\w-]+=", word) else ("", "", word)
    if value.startswith("../") and os.path.exists(value):
        from_profile = os.path.relpath(os.path.abspath(value), profile_dir.resolve())
        return f"{flag}{equals}{{{{ profile_dir }}}}/{literal(from_profile)}"
    return _PORT.join(map(_aimed_at_the_copy, word.split(_PORT)))


def _aimed_at_the_copy(text: str) -> str:
    return _WORKSPACE.join(map(literal, re.split(_project_path(), text)))


def _project_path() -> str:
    """A regex of the current folder's path, also as the shell spells it where that is through a link."""
    paths = {os.getcwd()}
    if os.path.realpath(as_typed := os.environ.get("PWD", "/")) in paths:
        paths.add(as_typed)
    return "|".join(rf"(?<![\w./-]){escaped(path)}(?![\w.-])" for path in sorted(paths))


def _in_home(name: str) -> str:
    return f"{{{{ home }}}}/{name[2:]}" if name.startswith("~/") else name
