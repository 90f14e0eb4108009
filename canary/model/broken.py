"""The nearly-right engines that ship with the canary. Each one's header says what must catch it, and why."""

import re
from pathlib import Path
from typing import NamedTuple

from canary.model.bundled import bundled


class Broken(NamedTuple):
    name: str
    path: Path
    about: str
    scenario: str
    check: str
    reason: str  # A part of the finding's message.


def broken_engines() -> dict[str, Broken]:
    found = {}
    for path in sorted((bundled() / "stubs" / "broken").glob("*.py")):
        header = re.match(r'"""(.+)\n\nIn (\S+), `(\S+)` says: (.+)\n"""', path.read_text("utf-8"))
        assert header, f"{path} lacks its header"
        name = path.stem.replace("_", "-")
        found[name] = Broken(name, path, *header.groups())
    return found
