"""The nearly-right harnesses that ship with the canary. Each one's header says what must catch it.

There are two families: `runplan` with one part swapped, and the pocket harnesses with one part overridden. Their files
are read here, and never imported.
"""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from canary.bundled import bundled

POCKET = bundled() / "stubs" / "pocket"

_RUNPLAN_HEADER = re.compile(
    r'"""(?P<about>.+)\n\nIn (?P<scenario>\S+), `(?P<check>\S+)` says: (?P<reason>.+)\nIts code is `(?P<code>\S+)`\.\n'
)
_POCKET_LINE = re.compile(
    r"(?P<sound>\S+) in (?P<scenario>\S+): `(?P<code>\S+)`(, with max_gap_s = (?P<max_gap_s>\d+))?"
)


class PocketFault(NamedTuple):
    """What makes a sound pocket harness into a broken one."""

    sound_harness: str
    part: str  # The class, as `run_pocket.py` takes it.
    max_gap_s: float | None


class Broken(NamedTuple):
    name: str
    path: Path
    about: str
    scenario: str
    code: str
    check: str = ""  # A pocket harness's header leaves this to follow from the code.
    reason: str = ""  # A part of the finding's message.
    fault: PocketFault | None = None

    @property
    def family(self) -> Literal["runplan", "pocket"]:
        return "pocket" if self.fault else "runplan"


def broken_harnesses() -> dict[str, Broken]:
    return {harness.name: harness for harness in (*_runplan_family(), *_pocket_family())}


def _runplan_family() -> Iterator[Broken]:
    for path in sorted((bundled() / "stubs" / "broken").glob("*.py")):
        header = _RUNPLAN_HEADER.match(path.read_text("utf-8"))
        assert header, f"{path} lacks its header"
        about, scenario, check, reason, code = header.groups()
        yield Broken(path.stem.replace("_", "-"), path, about, scenario, code, check, reason)


def _pocket_family() -> Iterator[Broken]:
    for path in sorted((POCKET / "faults").glob("*.py")):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ClassDef):
                yield from _harnesses_made_with(node, path)


def _harnesses_made_with(fault_class: ast.ClassDef, path: Path) -> Iterator[Broken]:
    about, _, lines = (ast.get_docstring(fault_class) or "").partition("\n\n")
    ending = re.sub("[A-Z]", r"-\g<0>", fault_class.name).lower()
    for line in lines.split("\n"):
        stated = _POCKET_LINE.fullmatch(line)
        assert stated, f"{path}: {fault_class.name} does not name a harness, a scenario and a code in {line!r}"
        max_gap_s = float(stated["max_gap_s"]) if stated["max_gap_s"] else None
        fault = PocketFault(stated["sound"], f"faults.{path.stem}.{fault_class.name}", max_gap_s)
        yield Broken(stated["sound"] + ending, path, about, stated["scenario"], stated["code"], fault=fault)
