"""What an agent may leave in its clone that must not land. Each rule raises a `GitError` that says what it is."""

import re
from collections import defaultdict
from pathlib import Path

from canary.runplan.core.text import first_of
from canary.runplan.host.git import submodules
from canary.runplan.host.git.clone import Clone
from canary.runplan.host.git.command import GITLINK_MODE, LINK_MODE, Change, Git, GitError

_MARKER = "^(<{7,}|>{7,}) "
_NAMED_MAX = 5

# By how an entry of the clone's reflog begins.
_MAY_CONFLICT = re.compile(r"[^:]*\b(merge|pull|rebase|cherry-pick|revert|am)\b")
_MAKES_A_COMMIT = re.compile("commit|cherry-pick|revert|am")
_BRINGS_COMMITS_ON_PURPOSE = re.compile(r"merge|pull|rebase|commit \(merge\)")

# By what git keeps meanwhile: commands that have stopped halfway, so that the files are only a part of the work.
_UNDER_WAY = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase or `git am`",
    "sequencer": "a cherry-pick or revert",
    "BISECT_LOG": "a bisect",
}

_MERGED, _OURS, _THEIRS = "0", "2", "3"  # The stages of an index entry.


def refuse_other_repositories(clone: Clone, nested_repositories: list[str]) -> None:
    """A commit holds only the id of another repository's commit, and none of its files."""
    if nested_repositories:
        nested = clone.path / nested_repositories[0]
        raise GitError(f"{nested} is a repository of its own, and its files would not land", "other-repository")
    git = clone.repository.git
    if edited := [path for path in submodules.pinned_in(clone.runplans_git) if _has_work(git.at(clone.path / path))]:
        problem = f"files in the submodule {first_of(edited, _NAMED_MAX)} were changed, and those would not land"
        raise GitError(problem, "other-repository")


def _has_work(submodule: Git) -> bool:
    """Each is asked itself: `git status` above it looks into no empty one, and may be told to ignore a nested one."""
    if not submodules.is_checked_out(submodule.cwd):
        return submodule.cwd.is_dir() and any(submodule.cwd.iterdir())
    if submodule("status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none"):
        return True
    made = [commit for commit, action in submodule.reflog() if _MAKES_A_COMMIT.match(action)]
    if submodule("rev-list", "--max-count=1", *made, "--branches", "--glob=refs/stas[h]", "--not", "HEAD", "--remotes"):
        return True
    return any(_has_work(submodule.at(submodule.cwd / path)) for path in submodules.pinned_in(submodule))


def refuse_what_only_the_clone_has(clone: Clone, changes: list[Change]) -> None:
    git = clone.repository.git
    for change in changes:
        if change.new_mode == LINK_MODE and Path(git("cat-file", "blob", change.new_id)).is_relative_to(clone.path):
            raise GitError(f"the link {change.path} leads into this clone: it must be made relative", "half-done")
        if change.new_mode != GITLINK_MODE:
            continue
        if not submodules.is_known_elsewhere(git, clone.path, change.path, change.new_id):
            problem = f"the submodule {change.path} is at a commit that only this clone has"
            raise GitError(f"{problem}, so its files would not land", "other-repository")
        if _has_work(git.at(clone.path / change.path)):  # It may be one that .gitmodules does not list.
            problem = f"files in the repository {change.path} were changed, and would not land"
            raise GitError(problem, "other-repository")


def refuse_half_done(clone: Clone, own_entries: list[str]) -> None:
    unmerged: dict[str, dict[str, str]] = defaultdict(dict)  # By path and stage, a blob.
    for entry in own_entries:
        facts, _, path = entry.partition("\t")
        _, blob, stage = facts.split()
        if stage != _MERGED:
            unmerged[path][stage] = blob
    if unresolved := [path for path, blobs in unmerged.items() if not _was_resolved_by_editing(clone, path, blobs)]:
        problem = f"git lists {first_of(unresolved, _NAMED_MAX)} as unmerged"
        raise GitError(f"{problem}: the conflict must be resolved, and the files added", "half-done")
    for name, command in _UNDER_WAY.items():
        if (clone.git_folder / name).exists():
            raise GitError(f"{command} is still under way: it must be finished or aborted", "half-done")


def _was_resolved_by_editing(clone: Clone, name: str, blobs: dict[str, str]) -> bool:
    """We commit for the agent, so it need not have run `git add`. But a conflict with no markers shows no choice."""
    path = clone.path / name
    if _OURS not in blobs or _THEIRS not in blobs or path.is_symlink() or not path.is_file():
        return False
    if re.search(_MARKER.encode(), path.read_bytes(), re.MULTILINE):
        return False
    return clone.runplans_git("hash-object", "--", name) != blobs[_OURS]


def refuse_other_branch(clone: Clone, last_commit: str) -> None:
    """An agent may work on a branch of its own, or merge one. One that it only switched or reset to is not its work."""
    git, has_landed = clone.own_git, clone.repository.tip_of(clone.repository.base.target).commit.split()
    merged_in = [commit for commit, action in git.reflog() if _BRINGS_COMMITS_ON_PURPOSE.match(action)]
    new = ("HEAD", "--not", last_commit, *has_landed, *merged_in)
    users = "\n".join(f"^{commit}" for commit in clone.given_commits)
    made_here = git("rev-list", "--ignore-missing", "--stdin", *new, "--remotes", "--", stdin=users)
    if set(git("rev-list", *new, "--").split()) != set(made_here.split()):
        problem = "the agent went over to another branch, whose commits are not this task's"
        raise GitError(f"{problem}: the work must build on {last_commit[:12]}", "half-done")


def refuse_markers(clone: Clone, base_commit: str, tree: str) -> None:
    """Markers that the agent added or committed itself. Only those that show no sign of a conflict are its own text."""
    git, marked = clone.repository.git, []
    for name in git.names("diff", "--name-only", f"-S{_MARKER}", "--pickaxe-regex", base_commit, tree, "--"):
        before = git.answer("cat-file", "blob", f"{base_commit}:{name}") or ""
        now = git.answer("cat-file", "blob", f"{tree}:{name}") or ""
        if _count_markers(now) <= _count_markers(before):
            continue
        if _encloses_old_lines(before, now) or _may_have_met_a_conflict(clone.own_git):
            marked.append(name)
    if marked:
        problem = f"conflict markers are left in {first_of(marked, _NAMED_MAX)}"
        raise GitError(f"{problem}: they must be resolved", "half-done")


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


def _may_have_met_a_conflict(git: Git) -> bool:
    if git("ls-files", "--resolve-undo"):
        return True
    return any(_MAY_CONFLICT.match(action) for _, action in git.reflog())
