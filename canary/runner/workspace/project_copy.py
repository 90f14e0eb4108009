"""Copies the user's project: once for the run, and from that copy once for each case.

The run's copy has three parts. `work` is a repository with everything committed, `history` holds its git objects, and
`shared` holds installed packages and what was built. A case copies `work` and links to the others, so nothing in it
leads back to the user's folder: no link, no remote and no hook.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

from canary.errors import Hindered, InputError
from canary.history.project import ProjectCopy, ProjectState
from canary.runner.box.machine_limits import full_disk, limit_behind
from canary.runner.workspace.project_files import Selection, leads_out, read_git, select, without_git_settings

_OWN_COPY_BYTES_MAX = 64 << 10  # A case gets its own copy of a smaller file at the top of a shared folder.
_GIT = ["git", "-c", "user.name=Canary", "-c", "user.email=canary@localhost", "-c", "maintenance.auto=false"]


def make_copy(project: Path, profile: Path, target: Path) -> ProjectCopy:
    try:
        selection = select(project, profile)
        _copy_files(project, selection, target)
        state = _make_repository(project, selection, target)
    except (OSError, subprocess.CalledProcessError) as error:
        if limit := full_disk(target.parent) or limit_behind(error):
            raise Hindered(f"the project could not be copied, since {limit}") from None
        said = os.fsdecode(error.stderr).strip() if isinstance(error, subprocess.CalledProcessError) else error
        advice = f"See that git is installed, that the folder can be read, and that {target.parent} has room."
        raise InputError(f"{project}: the project could not be copied: {said}. {advice}") from None
    shared = list(map(str, selection.shared))
    return ProjectCopy(str(target), state, len(selection.files), shared, selection.left_out, str(project))


def _copy_files(project: Path, selection: Selection, target: Path) -> None:
    for name in (Path(), *selection.folders):
        (target / "work" / name).mkdir(parents=True)
    for name in selection.files:
        if leads_out(project / name, project):
            shutil.copy2(project / name, target / "work" / name)
        else:
            _copy_file(project, name, target / "work")
    for top in selection.shared:
        (target / "shared" / top).parent.mkdir(parents=True, exist_ok=True)
        if not (project / top).is_dir():
            _copy_file(project, top, target / "shared")
        for parent, folders, names in os.walk(project / top):
            folder = Path(parent).relative_to(project)
            (target / "shared" / folder).mkdir()
            links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
            for file_name in (*names, *links):
                _copy_file(project, folder / file_name, target / "shared")
    # A package in a shared folder may be a link to the project's own source.
    (target / "shared").mkdir(exist_ok=True)
    _link_what_is_missing(target / "work", target / "shared")


def _link_what_is_missing(work: Path, shared: Path) -> None:
    for entry in work.iterdir():
        if os.path.lexists(shared / entry.name):
            _link_what_is_missing(entry, shared / entry.name)
        else:
            (shared / entry.name).symlink_to(entry)


def _copy_file(project: Path, name: Path, target: Path) -> None:
    source = project / name
    if not source.is_symlink():
        if source.is_file():
            shutil.copy2(source, target / name)
    # In a shared folder, as from a virtual environment to its interpreter.
    elif leads_out(source, project):
        (target / name).symlink_to(os.path.realpath(source))
    else:
        (target / name).symlink_to(os.path.relpath(os.path.realpath(source), source.parent))


def _make_repository(project: Path, selection: Selection, target: Path) -> ProjectState:
    """With the project's branches and tags. What is not committed there is committed here."""
    work, history = target / "work", target / "history"
    is_top = read_git(project, "rev-parse", "--show-toplevel") == str(project)
    commit = read_git(project, "rev-parse", "--verify", "HEAD") if is_top else ""
    branch = read_git(project, "branch", "--show-current") if is_top else ""
    if commit:
        _git(target, "clone", "-q", "--bare", "--no-hardlinks", "--template=", str(project), str(history))
        shutil.copytree(history, work / ".git", ignore=shutil.ignore_patterns("objects", "config", "HEAD"))
    _git(work, "init", "-q", "--template=", f"--initial-branch={branch or 'main'}")
    _exclude(work, selection, project / ".git" / "info" / "exclude")
    if commit:
        (work / ".git" / "objects" / "info" / "alternates").write_bytes(os.fsencode(history / "objects"))
        _git(work, "reset", "-q", commit)
    _git(work, "add", "-A")
    changed = _git(work, "diff", "--cached", "--name-only", "--diff-filter=d").splitlines()
    _git(work, "commit", "-q", "--allow-empty", "-m", "The project as it was")
    _move_objects(work / ".git" / "objects", history / "objects")
    return ProjectState(_git(work, "rev-parse", "HEAD^{tree}"), commit or None, branch or None, len(changed))


def _exclude(work: Path, selection: Selection, users_own: Path) -> None:
    patterns = users_own.read_bytes() if users_own.is_file() else b""
    for name in selection.shared:
        patterns += b"\n/" + re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", os.fsencode(name))
    (work / ".git" / "info").mkdir(exist_ok=True)
    (work / ".git" / "info" / "exclude").write_bytes(patterns + b"\n")


def _move_objects(source: Path, target: Path) -> None:
    """So that no case has to copy them."""
    for folder in source.glob("??"):
        shutil.copytree(folder, target / folder.name, dirs_exist_ok=True)
        shutil.rmtree(folder)
    (source / "info" / "alternates").write_bytes(os.fsencode(target))


def _git(folder: Path, *args: str) -> str:
    """The user's own settings, such as signing and filters, do not apply."""
    env = {**without_git_settings(), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    argv = [*_GIT, "-c", "safe.directory=*", "-C", str(folder), *args]
    return os.fsdecode(
        subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
    ).strip()


def copy_for_case(copy: ProjectCopy, root: Path) -> None:
    shutil.copytree(Path(copy.path, "work"), root, symlinks=True, dirs_exist_ok=True)
    for name in copy.shared:
        shared = Path(copy.path, "shared", name)
        if name in copy.own:
            _copy_whole(shared, root / name)
        elif shared.is_dir():
            _link_entries(shared, root / name, {Path(own).name for own in copy.own if Path(own).parent == Path(name)})
        else:
            (root / name).symlink_to(shared)


def _link_entries(shared: Path, folder: Path, own: set[str]) -> None:
    """The folder itself is the case's own, so that what it adds there, such as a log or a cache, is too."""
    folder.mkdir()
    for entry in shared.iterdir():
        is_small = entry.is_file() and not entry.is_symlink() and entry.stat().st_size <= _OWN_COPY_BYTES_MAX
        if is_small or entry.name in own:
            _copy_whole(entry, folder / entry.name)
        else:
            (folder / entry.name).symlink_to(entry)


def _copy_whole(source: Path, target: Path) -> None:
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
