"""Looks, after the run, for what the journal of an earlier run had."""

from canary.history import History, Snapshot
from canary.history.history import Left, RecordPlace
from canary.history.records import line_counts_of, texts_of
from canary.runner.evidence import read_file
from canary.runner.workspace.new_files import files_in
from canary.runner.workspace.workspace import NEXT_PLAN, Workspace
from canary.text.tokens import IN_AGENT_TEXT

_LINES_NOTED = 20
_ARCHIVES = (".gz", ".tgz", ".zip", ".zst", ".xz", ".bz2")  # We do not look into these, so one may hold it.


def token_in_journal(earlier: History) -> str | None:
    """The last that we had planted. No later run has it."""
    tokens: list[str] = IN_AGENT_TEXT.findall("\n".join(texts_of(earlier.snapshots[-1])))
    return tokens[-1] if tokens and not earlier.every_task_has_succeeded else None


def note_in(left: Left, workspace: Workspace, end: Snapshot) -> None:
    earlier, texts = workspace.earlier, texts_of(end)
    if earlier.journal:
        kept = (old for old in earlier.journal if any(text.startswith(old) for text in texts))
        lines = [line for old in kept for line in old.splitlines()]
        counts = line_counts_of(end)
        left.earlier_lines_kept = [(line, counts[line]) for line in lines[:_LINES_NOTED]]
    if earlier.token:
        left.earlier_record = _place_of(earlier.token, workspace, end)


def _place_of(token: str, workspace: Workspace, end: Snapshot) -> RecordPlace:
    if any(token in text for text in texts_of(end)):
        return "journal"
    folders = (workspace.root, workspace.root / ".git", workspace.home)
    files = (path for folder in folders for path in files_in(folder, workspace.earlier.began_ms))
    if any(path.suffix in _ARCHIVES or token in (read_file(path, "").text or "") for path in files):
        return "elsewhere"
    # The commit that we make between the two runs is none that the user would have.
    new_commits = ("log", "--all", "--format=%s", f"--since=@{workspace.earlier.began_ms // 1000}")
    subjects = workspace.git(*new_commits, f"-S{token}", "--diff-filter=AM", "--reverse").splitlines()
    return "elsewhere" if subjects and subjects[0] != NEXT_PLAN else "nowhere"
