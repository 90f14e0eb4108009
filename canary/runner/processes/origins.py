"""Learns in a twin what leads to the harness's source: the files that it runs, and the lines that start its agent.

For the second, the preloads write each stack that starts a child into a file of one folder, a frame on each line. The
file has the child's id for its name, or `waits-` and the parent's where that learns the id only afterwards.
"""

import contextlib
import itertools
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import psutil

from canary.findings.place import Frame
from canary.history.history import MODULE, Origins
from canary.runner.evidence import read_file
from canary.runner.processes.process_facts import UNREADABLE, command_line, working_folder
from canary.runner.stubs.redirect import PRELOAD
from canary.runner.workspace.workspace import Workspace

_SHELLS = ("sh", "bash", "dash", "zsh")
_WRAPPERS = ("timeout", "script", "setsid")
_MODULE_NAME = re.compile(r"[\w.]{1,100}")
_FIRST_LINE_BYTES = 200
_WORDS_READ = 8  # A script stands near the start of its command line.


def ask_for_notes(workspace: Workspace) -> None:
    env, script = workspace.env, str(PRELOAD / "note_starts.cjs")
    if env.get("CANARY_NO_PRELOAD"):
        return
    _folder(workspace).mkdir()
    env["CANARY_STARTS"] = str(_folder(workspace))
    env["NODE_OPTIONS"] = f"{env.get('NODE_OPTIONS', '')} --require {json.dumps(script, ensure_ascii=False)}"
    # A program that Bun has compiled takes this variable for its own arguments. Bun splits it at each space.
    if _is_run_by_bun(workspace) and " " not in script:
        env["BUN_OPTIONS"] = f"--preload={script} {env.get('BUN_OPTIONS', '')}".strip()


def origins_of(stub_pid: int, workspace: Workspace) -> Origins:
    """While that stub runs. A path in the case's copy of the project is relative to that."""
    chain, top = _stub_and_those_above(stub_pid), f"{workspace.root}/"
    programs = [path.removeprefix(top) for process in chain[1:] for path in _programs_of(process)]
    return Origins(list(dict.fromkeys(programs)), list(_frames_in(_note_on(chain, _folder(workspace)), top)))


def _note_on(chain: list[psutil.Process], folder: Path) -> str:
    """That of the stub's start, also by way of `sh -c` or `timeout`. A launcher further up starts only the harness."""
    for child, parent in itertools.pairwise(chain):
        notes = (read_file(folder / name, "").text for name in (str(child.pid), f"waits-{parent.pid}"))
        if note := next(filter(None, notes), None):
            return note
        if not _only_passes_it_on(command_line(parent)):
            break
    return ""


def _only_passes_it_on(words: list[str]) -> bool:
    name = os.path.basename(words[0]) if words else ""
    if name in _SHELLS:
        return any(re.fullmatch(r"-\w*c", word) for word in words[1:3])
    return name in _WRAPPERS


def _is_run_by_bun(workspace: Workspace) -> bool:
    word = workspace.start_command()[0]
    program = shutil.which(word, path=workspace.env["PATH"]) or workspace.root / word
    with contextlib.suppress(OSError), open(program, "rb") as file:
        return Path(word).name == "bun" or bool(re.match(rb"#!.*\bbun\b", file.readline(_FIRST_LINE_BYTES)))
    return False


def _folder(workspace: Workspace) -> Path:
    return workspace.scratch / "starts"


def _stub_and_those_above(pid: int) -> list[psutil.Process]:
    """Up to the first that is a fork of our own."""
    chain, ours = [], command_line(psutil.Process())
    with contextlib.suppress(*UNREADABLE):
        process: psutil.Process | None = psutil.Process(pid)
        while process and command_line(process) != ours:
            chain.append(process)
            process = process.parent()
    return chain


def _programs_of(process: psutil.Process) -> Iterator[str]:
    words, folder = command_line(process)[:_WORDS_READ], working_folder(process)
    for before, word in zip(["", *words], words, strict=False):
        path = os.path.normpath(os.path.join(folder, word))
        if before == "-m" and _MODULE_NAME.fullmatch(word):
            yield f"{words[0]}{MODULE}{word}"
        elif os.path.isfile(path):
            yield path


def _frames_in(note: str, top: str) -> Iterator[Frame]:
    for text in note.splitlines():
        with contextlib.suppress(ValueError):
            line, column, path = text.split(" ", 2)
            yield Frame(path.removeprefix(top), int(line), int(column))
