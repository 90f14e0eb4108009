"""Where a live run listens, and the token that controls it. Only the user can read the file; no agent is given it."""

from pathlib import Path

import msgspec

from canary.runplan.host.runs import RunFolder, write_whole


class Control(msgspec.Struct, frozen=True):
    url: str
    token: str
    version: int = 1


def _path(folder: RunFolder) -> Path:
    return folder.path / "control.json"


def publish(folder: RunFolder, control: Control) -> None:
    write_whole(_path(folder), msgspec.json.encode(control))


def withdraw(folder: RunFolder) -> None:
    _path(folder).unlink(missing_ok=True)


def read(folder: RunFolder) -> Control | None:
    try:
        return msgspec.json.decode(_path(folder).read_bytes(), type=Control)
    except (OSError, ValueError):
        return None
