"""The folder that a red case leaves: what ran, what was seen, and the files that the harness wrote."""

import contextlib
import hashlib
import importlib.metadata
import os
import platform
import re
import shutil
import tempfile
from pathlib import Path, PurePath

import msgspec
from msgspec.structs import replace

from canary import __version__
from canary.execution.bundles.harness_version import harness_of
from canary.execution.bundles.masked_case import Files, MaskedCase
from canary.execution.bundles.size import fitted
from canary.findings.result import Result
from canary.history.bundle import CASE_FILE, HISTORY_FILE, BundleRecord
from canary.history.project import ProjectCopy
from canary.report.whole_file import locked
from canary.runner.workspace.new_files import files_in
from canary.spec import Case
from canary.text.masking import Masker
from canary.text.toml_text import document

WORKSPACE_BYTES_MAX = 16 << 20
_BYTES_SNIFFED = 8000  # As for git, a file is binary if there is a NUL among so many.
PROFILE_FILE, PATCH_FILE = "profile.toml", "engine.py"
# What GitHub's upload-artifact refuses in a path, what Windows does, and bytes that are not UTF-8.
_NOT_PORTABLE = re.compile(r'[":<>|*?\\\x00-\x1f\udc80-\udcff]')


def keep(parent: Path, masked: MaskedCase, result: Result, project: ProjectCopy | None, named_for: Path) -> Result:
    """Writes it in `parent`, from where `move` is to bring it to `named_for`.

    The same case always gets the same name, so that repeating it does not pile bundles up.
    """
    case, history, masker = masked.case, fitted(masked.history), masked.masker
    case = replace(case, profile=case.profile.with_sandbox(True))  # That is for whoever runs it again to say.
    digest = hashlib.sha256(msgspec.json.encode([case.scenario.path, case.profile.path, case.agent, case.seed]))
    name = re.sub(r"[^\w.-]+", "_", f"{result.harness[:40]}-{case.scenario.name[:60]}-{case.io}")
    folder = parent / f"{name}-{digest.hexdigest()[:6]}"
    assert history.seen.last_snapshot
    stored = replace(result, bundle=str(named_for / folder.name))
    record = BundleRecord(2, versions(), case, stored, project.state if project else None, harness_of(case.profile))
    files = {
        ".gitignore": b"*\n",
        CASE_FILE: _json(record),
        HISTORY_FILE: _json(history),
        scenario_file(case): document(case.scenario.file).encode(),
        PROFILE_FILE: document(case.profile.file).encode(),
        "screen.txt": "".join(line.text + "\n" for line in history.seen.last_snapshot.lines).encode(),
        "terminal.raw": history.output.encode(),
    }
    for path, text in masked.files:
        file_name = f"workspace/{_portable(path)}"
        while file_name in files:  # Another file had this name from the start.
            file_name += "~"
        files[file_name] = text.encode(errors="surrogateescape")
    try:
        if case.profile.patch and not case.profile.is_bundled:
            files[PATCH_FILE] = _masked(Path(case.profile.patch).read_bytes(), masker)
        for file_name, data in files.items():
            (folder / file_name).parent.mkdir(parents=True, exist_ok=True)
            (folder / file_name).write_bytes(data)
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        return without_bundle(result, named_for, error)
    return replace(result, bundle=str(folder))


def move(result: Result, out: Path, name: str | None = None) -> Result:
    """The result, with its bundle in `out` if it has one."""
    if not result.bundle:
        return result
    folder = out.absolute() / (name or PurePath(result.bundle).name)
    try:
        put_in_place(Path(result.bundle), folder)
    except OSError as error:
        return without_bundle(result, out, error)
    return replace(result, bundle=str(folder))


def put_in_place(bundle: Path, folder: Path) -> None:
    """Whole or not at all, also beside another run of the same case, and for its owner's eyes alone."""
    for path in (bundle, *bundle.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".moving-", dir=folder.parent) as beside:
        shutil.move(bundle, Path(beside, "new"))
        with locked(folder.parent):
            if os.path.lexists(folder):
                folder.rename(Path(beside, "old"))
            Path(beside, "new").rename(folder)


def without_bundle(result: Result, out: Path, error: OSError) -> Result:
    """The verdict matters more than its bundle, so a folder that is full or read-only costs only a note."""
    note = f"The bundle could not be kept in {out}: {error.strerror or 'the copy failed'}. Choose another --out."
    return replace(result, bundle=None, notes=[*result.notes, note])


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


def _masked(data: bytes, masker: Masker) -> bytes:
    return masker.blank(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def workspace_texts(root: Path, since_ms: int = 0) -> Files:
    """Only text, since a key in an archive or a database cannot be masked."""
    room, files = WORKSPACE_BYTES_MAX, []
    for path in files_in(root, since_ms):
        with contextlib.suppress(OSError):  # A file that cannot be read is left out.
            if path.stat().st_size <= room and b"\0" not in (data := path.read_bytes())[:_BYTES_SNIFFED]:
                room -= len(data)
                files.append((str(path.relative_to(root)), data.decode(errors="surrogateescape")))
    return files
