"""What follows each command of `setup`, before the next can use what it has made.

A link to installed packages of the user's is replaced. Through one, an agent's `npm ci` would empty the user's folder.
"""

import shutil
from pathlib import Path

from msgspec.structs import replace

from canary.runplan.core.messages import Exited
from canary.runplan.core.text import encodable
from canary.runplan.host import env_files
from canary.runplan.host.environment import virtual_envs
from canary.runplan.host.environment.search_paths import SearchPaths
from canary.runplan.host.git.clone import Clone
from canary.runplan.host.git.command import GitError


class _LeadsToSource(Exception):
    pass


def finish_command(clone: Clone, exited: Exited, search_paths: SearchPaths) -> Exited:
    """Returns its exit with the variables that it has left, and with an error if a link could not be replaced."""
    exited = replace(exited, variables=env_files.variables_at_top_of(clone.path))
    if exited.code != 0:
        return exited
    try:
        for link, users in _links_that_lead_out(clone).items():
            if virtual_envs.is_one(users):
                link.unlink()
                virtual_envs.make(link, users, search_paths, clone)
            elif link.name == "node_modules":
                link.unlink()
                _copy_node_modules(link, users, search_paths)
    except (GitError, OSError, _LeadsToSource) as error:
        return replace(exited, error=encodable(str(error)))
    return exited


def _links_that_lead_out(clone: Clone) -> dict[Path, Path]:
    paths = (clone.path / name for name in clone.runplans_git.untracked())
    links = {path: path.resolve() for path in paths if path.is_symlink() and path.is_dir()}
    return {link: target for link, target in links.items() if not target.is_relative_to(clone.path)}


def _copy_node_modules(own: Path, users: Path, search_paths: SearchPaths) -> None:
    links = {path: path.resolve() for path in (*users.glob("*"), *users.glob("@*/*")) if path.is_symlink()}
    leading_out = {link: target for link, target in links.items() if not target.is_relative_to(users)}
    # In a workspace, a package is a link to its source. The command that made our link may have built from that.
    for link, target in leading_out.items():
        if source := search_paths.source_folder(str(target)):
            problem = f"in the linked node_modules, {link.name} leads to your own {source}"
            raise _LeadsToSource(
                f"{problem}, which a verify command would test: have `setup` install it, or `cp -RP` it"
            )
    shutil.copytree(users, own, symlinks=True)
    for link, target in leading_out.items():  # A relative one would lead elsewhere now.
        copy = own / link.relative_to(users)
        copy.unlink()
        copy.symlink_to(target)
