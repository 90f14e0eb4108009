"""Brings runplan's index of a clone up to the files that an agent has left there."""

import filecmp

from canary.runplan.host.git.clone import Clone


def own_entries_of(clone: Clone) -> list[str] | None:
    """The entries of the clone's own index; or None if nobody has touched that."""
    own, ours = clone.git_folder / "index", clone.notes / "index"
    if not own.exists() or (ours.exists() and filecmp.cmp(own, ours, shallow=False)):
        return None
    return clone.own_git.names("ls-files", "--stage")


def stage(clone: Clone, commit: str, own_entries: list[str] | None) -> list[str]:
    """Bring runplan's index up to the files, but for what `setup` made. Returns the other repositories there."""
    git = clone.runplans_git
    if own_entries is not None:
        _track_the_same_files(clone, own_entries)
    git("add", "--update")
    _unstage_untouched(clone, commit, _by_path(own_entries or []))
    new = clone.made_by_setup.without(git.names("ls-files", "--others", "--exclude-standard"))
    repositories = [name for name in new if name.endswith("/")]  # Git lists the files of every other folder.
    git.for_each((name for name in new if not name.endswith("/")), "update-index", "--add", "--replace", "--stdin")
    return [name for name in repositories if clone.path / name not in clone.added_worktrees]


def _unstage_untouched(clone: Clone, commit: str, own_entries: dict[str, str]) -> None:
    """Git converts a file that was committed before its attributes were, as from CRLF. That is nobody's work."""
    git = clone.runplans_git
    edited = [one for one in git.changes("--cached", commit) if one.old_mode == one.new_mode and one.is_plain_file]
    old = {one.path: f"{one.old_mode} {one.old_id}" for one in edited if one.path.isprintable()}
    # The agent may have staged the conversion on purpose.
    if paths := [path for path, entry in old.items() if own_entries.get(path, entry) == entry]:
        blobs = git("hash-object", "--no-filters", "--stdin-paths", stdin="".join(f"./{one}\n" for one in paths))
        same = [path for path, blob in zip(paths, blobs.split(), strict=True) if old[path].endswith(blob)]
        git.for_each((f"{old[path]}\t{path}" for path in same), "update-index", "--index-info")


def _track_the_same_files(clone: Clone, own_entries: list[str]) -> None:
    """An agent may add a file that git ignores, or stop tracking one. Contents still come from the disk."""
    theirs = _by_path(own_entries)
    ours = _by_path(clone.runplans_git.names("ls-files", "--stage"))
    gone = [path for path in ours if path not in theirs]
    changed = [path for path in ours if theirs.get(path, ours[path]) != ours[path]]
    added = clone.made_by_setup.without([path for path in theirs if path not in ours])
    clone.runplans_git.for_each(gone, "update-index", "--force-remove", "--stdin")
    entries = (f"{theirs[path]}\t{path}" for path in (*changed, *added))
    clone.runplans_git.for_each(entries, "update-index", "--add", "--replace", "--index-info")


def _by_path(entries: list[str]) -> dict[str, str]:
    """Each path's mode and object, without its stage: an unmerged path is one path."""
    parted = (entry.partition("\t") for entry in entries)
    return {path: facts.rpartition(" ")[0] for facts, _, path in parted}
