"""Fetches what the profile says an engine keeps: its journal, its transcripts, and the logs that its blocks name."""

import glob
import os
import time
from pathlib import Path

import requests
import urllib3

from canary.model.blocks import find_blocks
from canary.model.history import Call, Fetched, Line, Look, Moment
from canary.runner.workspace import Workspace

FETCH_BYTES_MAX = 32 << 20
_FILES_MAX = 2000


def look(workspace: Workspace, at: Moment, lines: list[Line], calls: list[Call]) -> Look:
    """`calls` are those whose transcripts are wanted."""
    profile = workspace.profile
    journals = _read_all(workspace, [workspace.render(profile.journal.path)]) if profile.journal else []
    blocks = find_blocks(profile.terminal.block, lines) if profile.terminal.block else []
    paths = {path for block in blocks if (path := block.fields.get("logPath"))}
    logs = {path: read_file(_located(workspace, path), path) for path in sorted(paths)}
    transcripts: dict[str, list[Fetched]] = {}
    for call in calls if profile.transcript else ():
        assert profile.transcript
        assert call.task_id
        patterns = [workspace.render(pattern, call.task_id, call.seat) for pattern in profile.transcript.files]
        transcripts[call.task_id] = _read_all(workspace, patterns)
        if profile.transcript.url:
            url = workspace.render(profile.transcript.url, call.task_id, call.seat)
            transcripts[call.task_id].append(read_url(url, profile.grace_s))
    return Look(at, lines, journals, transcripts, logs)


def _located(workspace: Workspace, path: str) -> Path:
    return workspace.home / path[2:] if path.startswith("~/") else workspace.root / path


def _read_all(workspace: Workspace, patterns: list[str]) -> list[Fetched]:
    found = []
    for pattern in patterns:
        names = sorted(glob.glob(pattern, root_dir=workspace.root, recursive=True, include_hidden=True))
        files = [name for name in names if (workspace.root / name).is_file()][:_FILES_MAX]
        found += [read_file(workspace.root / name, name) for name in files] or [Fetched(pattern, None, "no such file")]
    return found


def read_file(path: Path, where: str) -> Fetched:
    try:
        if not path.is_file():  # Opening a named pipe would wait for ever.
            return Fetched(where, None, "no such file")
        with path.open("rb") as file:
            start = file.seek(max(0, os.fstat(file.fileno()).st_size - FETCH_BYTES_MAX))
            return Fetched(where, file.read(FETCH_BYTES_MAX).decode(errors="replace"), cut=start > 0)
    except OSError as error:
        return Fetched(where, None, error.strerror)


def read_url(url: str, timeout_s: float) -> Fetched:
    """A reply that follows the transcript never ends, so what has come by the deadline counts."""
    deadline = time.monotonic() + timeout_s
    body = bytearray()
    with requests.Session() as session:
        session.trust_env = False
        try:
            response = session.get(url, timeout=timeout_s, stream=True, allow_redirects=False)
        except requests.Timeout:
            return Fetched(url, None, f"no answer in {timeout_s:g} s")
        except requests.RequestException:
            return Fetched(url, None, "no connection")
        with response:
            try:
                while len(body) < FETCH_BYTES_MAX and time.monotonic() < deadline:
                    if not (chunk := response.raw.read1(1 << 16, decode_content=True)):
                        break
                    body += chunk
            except urllib3.exceptions.HTTPError:
                pass
    text = body.decode(errors="replace")
    if response.status_code != 200:
        return Fetched(url, None, f"HTTP {response.status_code}: {text[:200]}")
    return Fetched(url, text, cut=len(body) >= FETCH_BYTES_MAX)
