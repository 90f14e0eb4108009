"""Fetches what the profile says a harness keeps: its journal, its transcripts, and the logs that its blocks name."""

import glob
import os
import subprocess
from pathlib import Path

from canary.history import Call, Fetched, Line, Moment, Snapshot
from canary.history.screen import find_blocks
from canary.runner import fetch_cache
from canary.runner.clock import patience
from canary.runner.fetch_cache import FETCH_BYTES_MAX
from canary.runner.workspace.workspace import Workspace
from canary.text.encoding import decode

_FILES_MAX = 2000


def snapshot(workspace: Workspace, at: Moment, lines: list[Line], calls: list[Call], live: bool) -> Snapshot:
    """`calls` are those whose transcripts are wanted. Only a `live` harness is asked over HTTP."""
    profile = workspace.profile
    journals = _read_all(workspace, workspace.render(profile.journal.path)) if profile.journal else []
    logs = _logs(workspace, lines)
    transcripts = _transcripts(workspace, calls, live)
    api = api_usage = None
    if live and profile.api:
        api, api_usage = _ask_api(workspace, profile.api.url), _ask_api(workspace, profile.api.usage_url)
    return Snapshot(at, lines, journals, transcripts, logs, api, api_usage)


def _logs(workspace: Workspace, lines: list[Line]) -> dict[str, Fetched]:
    """The files that the failure blocks on screen name."""
    pattern = workspace.profile.terminal.block
    if not pattern:
        return {}
    paths = {path for block in find_blocks(pattern, lines) if (path := block.fields.get("logPath"))}
    return {path: read_file(located(workspace, path), path) for path in sorted(paths)}


def _transcripts(workspace: Workspace, calls: list[Call], live: bool) -> dict[str, list[Fetched]]:
    """By task: from the harness's URL while it lives, and otherwise from its files."""
    profile = workspace.profile
    if not profile.transcript:
        return {}
    transcripts: dict[str, list[Fetched]] = {}
    read: dict[str, list[Fetched]] = {}  # Tasks often share one pattern.
    for task_id, seat in dict.fromkeys((call.task_id, call.asked.seat) for call in calls if call.task_id):
        found = transcripts.setdefault(task_id, [])
        if live and profile.transcript.url:
            found.append(_read_url(workspace.render(profile.transcript.url, task_id, seat), profile.grace_s))
            continue
        for pattern in (workspace.render(source, task_id, seat) for source in profile.transcript.files):
            files = read[pattern] = read.get(pattern) or _read_all(workspace, pattern)
            found += [file for file in files if file not in found]
    return transcripts


def _ask_api(workspace: Workspace, url: str | None) -> Fetched | None:
    return _read_url(workspace.render(url), workspace.profile.grace_s) if url else None


def ask_status(workspace: Workspace, command: list[str]) -> Fetched:
    argv, pipe = [*workspace.fence, *workspace.command(command)], subprocess.PIPE
    try:
        done = patience.run(
            argv, workspace.profile.max_gap_s, cwd=workspace.root, env=workspace.env, stdout=pipe, stderr=pipe
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Fetched("the status command", None, str(error))
    return Fetched("the status command", decode(done.stdout + done.stderr, "replace"))


def tear_journal(workspace: Workspace, path: str) -> None:
    """Leave the start of one more record, as a write that the crash cut short would."""
    for journal in _read_all(workspace, workspace.render(path)):
        if last := (journal.text or "").rstrip("\n").rpartition("\n")[2]:
            with (workspace.root / journal.where).open("ab") as file:
                file.write(last[: len(last) // 2].encode())


def located(workspace: Workspace, path: str) -> Path:
    return workspace.home / path[2:] if path.startswith("~/") else workspace.root / path


def _read_all(workspace: Workspace, pattern: str) -> list[Fetched]:
    names = sorted(glob.glob(pattern, root_dir=workspace.root, recursive=True, include_hidden=True))
    files = [name for name in names if (workspace.root / name).is_file()][:_FILES_MAX]
    return [read_file(workspace.root / name, name) for name in files] or [Fetched(pattern, None, "no such file")]


def read_file(path: Path, where: str) -> Fetched:
    try:
        if not path.is_file():  # Opening a named pipe would wait for ever.
            return Fetched(where, None, "no such file")
        with path.open("rb") as file:
            start = file.seek(max(0, os.fstat(file.fileno()).st_size - FETCH_BYTES_MAX))
            text, is_excerpt = fetch_cache.text_of(file.read(FETCH_BYTES_MAX))
            return Fetched(where, text, cut=start > 0 or is_excerpt)
    except OSError as error:
        return Fetched(where, None, error.strerror)


def _read_url(url: str, timeout_s: float) -> Fetched:
    from canary.runner.urls import read_url

    return read_url(url, timeout_s)
