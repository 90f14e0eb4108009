"""What the scorecard says of each public harness, as it is written down in `graded/NAME/`."""

import shlex
from pathlib import Path
from typing import Literal

import msgspec

GRADED = Path(__file__).parent / "graded"


class Finding(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    code: str
    scenario: str  # One that shows it.
    label: Literal["held", "choice", "duplicate", "false"]
    what: str  # What the harness does, for the page.
    prints: str | None = None  # A regex of the harness's own words, where they are the finding.


class Harness(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    registry: Literal["PyPI", "npm"]
    packages: list[str]  # Pinned. The first is the harness.
    command: str  # As its user types it in the folder `project`.
    about: str  # What it is, and what `canary init` could and could not find out.
    python: str | None = None  # The version that it needs, if ours may be too old.
    is_library: bool = False  # Its project imports it, so it is installed there.
    home_files: dict[str, str] = {}  # What it needs in the home folder, by the path from there.
    init_needs_a_hand: bool = False  # `canary init` may exit 1.
    graded_on: list[str] = []  # Scenarios or themes, where the whole catalogue takes too long.
    finding: list[Finding] = []
    # The rest is for the confirmations.
    programs: dict[str, str] = {}  # The scripts that stand in for other programs which it calls.
    needs_remote: bool = False
    healthy_agent: str = "succeed()"  # What the fake agent does in a call that goes well.
    marker: str | None = None  # By which an agent says that the work is done.
    logs: str | None = None  # A glob of the files in which it keeps what agents say.
    time_limit: list[str] = []  # The flags that give it a limit of a few seconds.

    @property
    def words(self):
        return shlex.split(self.command)

    @property
    def init_options(self):
        return [word for name, text in self.home_files.items() for word in ("--file", f"~/{name}={text}")]

    @property
    def project(self):
        return GRADED / self.name / "project"

    @property
    def keys_by_hand(self):
        """The TOML that is laid over the profile which `canary init` writes."""
        path = GRADED / self.name / "by-hand.toml"
        return path.read_text(encoding="utf-8") if path.exists() else ""


def _load(path):
    return msgspec.convert({"name": path.parent.name, **msgspec.toml.decode(path.read_bytes())}, Harness)


HARNESSES = {path.parent.name: _load(path) for path in sorted(GRADED.glob("*/harness.toml"))}
