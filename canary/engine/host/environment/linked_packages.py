"""Replaces a link that `setup` has made to installed packages of the user's.

Through one, an agent's `npm ci` would empty the user's folder, and a check would find the user's own source files.
"""

import shutil
from pathlib import Path

from canary.engine.host.environment import virtual_envs
from canary.engine.host.git.clone import Clone


def replace_links_in(clone: Clone) -> None:
    """Call it once what `setup` made is noted."""
    paths = (clone.path / name for name in clone.made_by_setup.names())
    links = {path: path.resolve() for path in paths if path.is_symlink() and path.is_dir()}
    leading_out = {link: users for link, users in links.items() if not users.is_relative_to(clone.path)}
    for link, users in leading_out.items():
        if virtual_envs.is_one(users):
            link.unlink()
            virtual_envs.make(link, users)
        elif link.name == "node_modules":
            link.unlink()
            _copy_node_modules(clone, link, users)
    if leading_out:
        clone.made_by_setup.note()


def _copy_node_modules(clone: Clone, own: Path, users: Path) -> None:
    """In a workspace, a package is a link to its source folder. That must be the clone's."""
    shutil.copytree(users, own, symlinks=True)
    root = clone.repository.root.resolve()
    for link in (path for path in (*users.glob("*"), *users.glob("@*/*")) if path.is_symlink()):
        target, copy = link.resolve(), own / link.relative_to(users)
        if target.is_relative_to(users):
            target = own / target.relative_to(users)
        elif target.is_relative_to(root):
            target = clone.path / target.relative_to(root)
        copy.unlink()
        copy.symlink_to(target)
