"""Which files the harness runs, by the command lines of the processes above a stub. They lead to its source."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from canary.runner.processes.process_facts import UNREADABLE, command_line, working_folder

MODULE = "::"  # Between an interpreter's path and the module that it runs with `-m`.
_WORDS_READ = 8  # A script stands near the start of its command line.


def programs_above(pids: list[int], workspace: Path) -> list[str]:
    """The nearest first. A path in the workspace is relative to that."""
    paths: list[str] = []
    for pid in pids:
        with contextlib.suppress(*UNREADABLE):
            for process in itertools.takewhile(lambda parent: parent.pid != os.getpid(), psutil.Process(pid).parents()):
                paths += _programs_of(process)
    return list(dict.fromkeys(path.removeprefix(f"{workspace}/") for path in paths))


def _programs_of(process: psutil.Process) -> Iterator[str]:
    words, folder = command_line(process)[:_WORDS_READ], working_folder(process)
    for before, word in itertools.pairwise(["", *words]):
        path = os.path.normpath(os.path.join(folder, word))
        if before == "-m":
            yield f"{words[0]}{MODULE}{word}"
        elif os.path.isfile(path):
            yield path
