"""The simulator's shell, for a scenario's verify commands. What it does not know it refuses, and never guesses."""

import functools
import shlex

from canary.errors import InputError
from canary.runplan.simulator.repository import Files

KNOWN = "true, false, echo, cat FILE, test -s FILE and grep -q WORD FILE, with `!`, `;` and `2>/dev/null`"


def run(line: str, files: Files) -> tuple[int, str]:
    """The exit code and the output."""
    code, output = 0, ""
    for negated, quiet, words in _parse(line):
        match words:
            case ("true" | "false" as name,):
                code = int(name == "false")
            case ("echo", *rest):
                code, output = 0, output + " ".join(rest) + "\n"
            case ("test", "-s", path):
                code = int(not files.get(path))
            case ("cat", path) if path in files:
                code, output = 0, output + files[path]
            case ("grep", "-q", word, path) if path in files and word.replace("-", "").isalnum():
                code = int(word not in files[path])
            case ("cat" as name, path) | ("grep" as name, "-q", _, path) if path not in files:
                code = 1 if name == "cat" else 2
                output += "" if quiet else f"{name}: {path}: No such file or directory\n"
            case _:
                raise _unknown(line)
        code = int(not code) if negated else code
    return code, output


@functools.lru_cache(1024)
def _parse(line: str) -> list[tuple[bool, bool, tuple[str, ...]]]:
    commands = []
    for part in line.split(";"):
        bare = part.strip().removesuffix("2>/dev/null")
        try:
            words = shlex.split(bare)
        except ValueError:
            raise _unknown(line) from None
        if set(bare) & set("|&<>$`*?()\n"):
            raise _unknown(line)
        if words:
            negated, quiet = words[0] == "!", bare != part.strip()
            commands.append((negated, quiet, tuple(words[1:] if negated else words)))
    return commands


def _unknown(line: str) -> InputError:
    return InputError(f"the simulator cannot run {line!r}. Remove [sim], or keep to: {KNOWN}.")
