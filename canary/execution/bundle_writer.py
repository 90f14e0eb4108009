"""The folder that a red case leaves: what ran, what was seen, and the files that the engine wrote."""

import errno
import hashlib
import importlib.metadata
import os
import platform
import re
import shutil
from pathlib import Path, PurePath

import msgspec

from canary import __version__
from canary.execution.bundle_size import fitted
from canary.execution.harness_version import harness_of
from canary.model.bundle import CASE_FILE, HISTORY_FILE, BundleRecord
from canary.model.case import Case
from canary.model.finding import Result
from canary.model.history import History
from canary.model.project import ProjectCopy
from canary.model.toml_text import document
from canary.runner.new_files import files_in

WORKSPACE_BYTES_MAX = 16 << 20
PROFILE_FILE, PATCH_FILE = "profile.toml", "engine.py"
# What GitHub's upload-artifact refuses in a path, what Windows does, and bytes that are not UTF-8.
_NOT_PORTABLE = re.compile(r'[":<>|*?\\\x00-\x1f\udc80-\udcff]')


def keep(
    out: Path, case: Case, history: History, result: Result, scratch: Path, project: ProjectCopy | None = None
) -> Result:
    """The same case always gets the same folder, so that repeating it does not pile bundles up."""
    digest = hashlib.sha256(msgspec.json.encode([case.scenario.path, case.profile.path, case.agent, case.seed]))
    name = re.sub(r"[^\w.-]+", "_", f"{case.profile.file.name[:40]}-{case.scenario.name[:60]}-{case.io}")
    folder = out / f"{name}-{digest.hexdigest()[:6]}"
    result = msgspec.structs.replace(result, bundle=str(folder))
    history = fitted(history)
    assert history.last_snapshot
    record = BundleRecord(1, versions(), case, result, project.state if project else None, harness_of(case.profile))
    files = {
        ".gitignore": b"*\n",
        CASE_FILE: _json(record),
        HISTORY_FILE: _json(history),
        scenario_file(case): document(case.scenario.file).encode(),
        PROFILE_FILE: document(case.profile.file).encode(),
        "screen.txt": "".join(line.text + "\n" for line in history.last_snapshot.lines).encode(),
        "terminal.raw": history.output.encode(),
    }
    try:
        if case.profile.patch and not case.profile.is_bundled:
            files[PATCH_FILE] = Path(case.profile.patch).read_bytes()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        for file_name, data in files.items():
            (folder / file_name).parent.mkdir(exist_ok=True)
            (folder / file_name).write_bytes(data)
        # Of the user's project, only what the run changed is kept.
        _copy_files(scratch / "work", folder / "workspace", (history.began_ms or 0) if project else 0)
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        return without_bundle(result, out, error)
    return result


def move(result: Result, out: Path, name: str | None = None) -> Result:
    """The result, with its bundle in `out` if it has one."""
    if not result.bundle:
        return result
    folder = out.absolute() / (name or PurePath(result.bundle).name)
    try:
        shutil.rmtree(folder, ignore_errors=True)
        out.mkdir(parents=True, exist_ok=True)
        shutil.move(result.bundle, folder)
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        return without_bundle(result, out, error)
    return msgspec.structs.replace(result, bundle=str(folder))


def without_bundle(result: Result, out: Path, error: OSError) -> Result:
    """The verdict matters more than its bundle, so a folder that is full or read-only costs only a note."""
    note = f"The bundle could not be kept in {out}: {error.strerror or 'the copy failed'}. Choose another --out."
    return msgspec.structs.replace(result, bundle=None, notes=[*result.notes, note])


def scenario_file(case: Case) -> str:
    """Under its own name, from which its tokens are drawn."""
    return f"scenario/{_portable(PurePath(case.scenario.name).name)}.toml"


def versions() -> dict[str, str]:
    faker = importlib.metadata.version("faker")
    return {"canary": __version__, "python": platform.python_version(), "system": platform.system(), "faker": faker}


def _portable(name: str) -> str:
    """As in a URL: `12:30.log` becomes `12%3A30.log`."""
    return _NOT_PORTABLE.sub(lambda match: f"%{os.fsencode(match[0])[0]:02X}", name)


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"


def _copy_files(source: Path, target: Path, since_ms: int) -> None:
    room = WORKSPACE_BYTES_MAX
    for path in files_in(source, since_ms):
        try:
            if (size := path.stat().st_size) <= room:
                room -= size
                copy = target / _portable(str(path.relative_to(source)))
                while copy.exists():  # Another file had this name from the start.
                    copy = copy.with_name(f"{copy.name}~")
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
        except OSError as error:  # A file that cannot be read is left out, but a full disk would leave half.
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
