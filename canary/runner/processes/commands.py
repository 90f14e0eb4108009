"""Tells whether the harness is running one of the scenario's own commands, which counts as work."""

import re

import psutil

from canary.runner.processes import isolation
from canary.runner.processes.process_facts import command_line


class CommandWatch:
    """The commands reach the harness unchanged, so they are recognised by the command lines of its descendants."""

    def __init__(self, commands: list[str], harness_pid: int) -> None:
        self._commands = [_bare(command) for command in commands if command.strip()]
        self._harness_pid = harness_pid
        self._seen: set[psutil.Process] = set()

    def running(self) -> bool:
        if not self._commands:
            return False
        self._seen = {process for process in isolation.descendants() if self._is_command(process)}
        return bool(self._seen)

    def _is_command(self, process: psutil.Process) -> bool:
        if process.pid == self._harness_pid or not (words := command_line(process)):
            return False
        line = _bare(" ".join([words[0].rpartition("/")[2], *words[1:]]))
        # A shell that was given the whole command, or the last part of it, which a shell may turn into.
        return process in self._seen or any(
            line.endswith(command) or (len(words) > 1 and command.endswith(line)) for command in self._commands
        )


def _bare(command: str) -> str:
    return " ".join(re.sub(r"""['"\\]""", "", command).split())
