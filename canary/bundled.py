"""Where the files that ship with the canary are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

PROFILES = _PACKAGE / "profiles"


def bundled() -> Path:
    """The folder that holds `scenarios/` and `stubs/`: inside an installed wheel, or the root of a checkout."""
    packaged = _PACKAGE / "_bundled"
    return packaged if packaged.is_dir() else _PACKAGE.parent
