"""The nearly-right harnesses that ship with the canary, as `stubs/broken.toml` lists them and explains their keys.

There are two families: `runplan` with one part swapped, and the pocket harnesses with one part overridden. Their files
are never imported here.
"""

import ast
import functools
import tomllib
from pathlib import Path
from typing import Literal

import msgspec

from canary.bundled import bundled

STUBS = bundled() / "stubs"
POCKET = STUBS / "pocket"


class Broken(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    sound: str
    fault: str
    scenario: str
    code: str
    message: str = ""
    findings: tuple[str, ...] = ()
    max_gap_s: float | None = None

    @property
    def path(self) -> Path:
        return STUBS / self.fault.partition(":")[0]

    @property
    def class_name(self) -> str:
        return self.fault.partition(":")[2]

    @property
    def family(self) -> Literal["runplan", "pocket"]:
        return "pocket" if self.class_name else "runplan"

    @property
    def about(self) -> str | None:
        return _docstrings(self.path)[self.class_name]


def broken_harnesses() -> dict[str, Broken]:
    tables = tomllib.loads((STUBS / "broken.toml").read_text("utf-8"))
    return {name: msgspec.convert({"name": name, **table}, Broken) for name, table in tables.items()}


@functools.cache
def _docstrings(path: Path) -> dict[str, str | None]:
    """Each class's under its name, and the file's own under the empty name."""
    module = ast.parse(path.read_bytes())
    of_classes = {node.name: ast.get_docstring(node) for node in module.body if isinstance(node, ast.ClassDef)}
    return {"": ast.get_docstring(module), **of_classes}
