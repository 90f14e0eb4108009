"""What an agent may leave in its worktree that must not land. Each rule raises a `GitError` that says what it is."""

import re
from pathlib import Path
from typing import NamedTuple

from canary.engine.host import submodules
from canary.engine.host.git import GitError, answer_of, git, git_folder_of, names_from

_MARKER = "^(<{7,}|>{7,}) "
_MAY_CONFLICT = re.compile(r"^[^:\n]*\b(merge|pull|rebase|cherry-pick|revert|am)\b", re.MULTILINE)  # In a reflog.
_NAMED_MAX = 5

# By what git keeps meanwhile: commands that have stopped halfway, so that the files are only a part of the work.
_UNDER_WAY = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase or `git am`",
    "sequencer": "a cherry-pick or revert",
    "BISECT_LOG": "a bisect",
}

_FIELDS_OF_UNMERGED = 10  # Before its path, in `git status --porcelain=v2`.


class Unmerged(NamedTuple):
    path: str
    is_on_both_sides: bool
    our_blob: str


class Status:
    """What `git status` says of a worktree."""

    def __init__(self, folder: Path) -> None:
        self.head = self.branch = ""
        self.is_clean = True
        self.unmerged: list[Unmerged] = []
        self.nested_repositories: list[str] = []
        options = ("--porcelain=v2", "--branch", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
        for entry in names_from(folder, "status", *options):
            self._read(entry)

    def _read(self, entry: str) -> None:
        kind, _, rest = entry.partition(" ")
        if kind != "#":
            self.is_clean = False
        if rest.startswith("branch.oid ") and kind == "#":
            self.head = rest.removeprefix("branch.oid ")
        elif rest.startswith("branch.head ") and kind == "#":
            self.branch = rest.removeprefix("branch.head ")
        elif kind == "?" and rest.endswith("/"):  # Git lists the files of every other folder.
            self.nested_repositories.append(rest)
        elif kind == "u":
            _, sides, *_, our_blob, _, path = entry.split(" ", _FIELDS_OF_UNMERGED)
            self.unmerged.append(Unmerged(path, sides in ("UU", "AA"), our_blob))


def refuse_other_repositories(folder: Path, nested_repositories: list[str]) -> None:
    """A commit holds only the id of another repository's commit, and none of its files."""
    if nested_repositories:
        nested = folder / nested_repositories[0]
        raise GitError(f"{nested} is a repository of its own, and its files would not land", "other-repository")
    if edited := [path for path in submodules.pinned_in(folder) if _has_edits(folder / path)]:
        problem = f"files in the submodule {_listed(edited)} were changed, and those would not land"
        raise GitError(problem, "other-repository")


def _has_edits(submodule: Path) -> bool:
    """Each is asked itself: `git status` above it looks into no empty one, and may be told to ignore a nested one."""
    if not submodules.is_checked_out(submodule):
        return submodule.is_dir() and any(submodule.iterdir())
    return not Status(submodule).is_clean or any(_has_edits(submodule / one) for one in submodules.pinned_in(submodule))


def refuse_half_done(folder: Path, status: Status) -> None:
    if unresolved := [file.path for file in status.unmerged if not _was_resolved_by_editing(folder, file)]:
        problem = f"git lists {_listed(unresolved)} as unmerged: the conflict must be resolved, and the files added"
        raise GitError(problem, "half-done")
    for name, command in _UNDER_WAY.items():
        if (git_folder_of(folder) / name).exists():
            raise GitError(f"{command} is still under way: it must be finished or aborted", "half-done")


def _was_resolved_by_editing(folder: Path, file: Unmerged) -> bool:
    """We commit for the agent, so it need not have run `git add`. But a conflict with no markers shows no choice."""
    path = folder / file.path
    if not file.is_on_both_sides or path.is_symlink() or not path.is_file():
        return False
    if re.search(rb"^(<{7,}|>{7,}) ", path.read_bytes(), re.MULTILINE):
        return False
    return git(folder, "hash-object", "--", file.path) != file.our_blob


def refuse_staged_markers(folder: Path, base_commit: str) -> None:
    """Markers that the agent added or committed itself. Only those that show no sign of a conflict are its own text."""
    changed = names_from(
        folder, "diff", "--cached", "--name-only", f"-S{_MARKER}", "--pickaxe-regex", base_commit, "--"
    )
    marked = []
    for name in changed:
        before = answer_of(folder, "cat-file", "blob", f"{base_commit}:{name}") or ""
        now = answer_of(folder, "cat-file", "blob", f":0:{name}") or ""
        if _count_markers(now) <= _count_markers(before):
            continue
        if _encloses_old_lines(before, now) or _may_have_met_a_conflict(folder):
            marked.append(name)
    if marked:
        raise GitError(f"conflict markers are left in {_listed(marked)}: they must be resolved", "half-done")


def _count_markers(text: str) -> int:
    return len(re.findall(_MARKER, text, re.MULTILINE))


def _encloses_old_lines(before: str, now: str) -> bool:
    """One side of a real conflict is what the file said before. An example in a manual or a test is all new."""
    return bool((_lines_between_markers(now) - _lines_between_markers(before)) & set(before.splitlines()))


def _lines_between_markers(text: str) -> set[str]:
    lines, is_between = set(), False
    for line in text.splitlines():
        if re.match(_MARKER, line):
            is_between = line.startswith("<")
        elif is_between and re.search(r"\w", line):
            lines.add(line)
    return lines


def _may_have_met_a_conflict(folder: Path) -> bool:
    if git(folder, "ls-files", "--resolve-undo"):
        return True
    return bool(_MAY_CONFLICT.search(git(folder, "reflog", "--format=%gs", "HEAD", "--")))


def _listed(paths: list[str]) -> str:
    more = f" and {len(paths) - _NAMED_MAX} more" if len(paths) > _NAMED_MAX else ""
    return ", ".join(paths[:_NAMED_MAX]) + more
