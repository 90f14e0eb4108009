"""The `.git` folder of a new clone: copies of the user's refs, settings and hooks, and a link to their objects.

`git clone` would give it none of the user's settings, and the user's repository as a remote to push to.
"""

import functools
import os
import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from canary.runplan.host.git.repository import Repository

Setting = tuple[str, str | None]  # A key with no value is true.

GLOBAL_SETTINGS = "global-config"  # What `git config --global` reads and writes in a clone.

_COPIED_FILES = ("shallow", "info/exclude", "info/attributes")
_REFS_OF_A_CHECKOUT = ("refs/stash", "refs/bisect/", "refs/worktree/", "refs/rewritten/")

# What included files say is listed too. The others describe the user's own folders.
_NOT_COPIED = re.compile(
    r"include(if)?\..*|index\.sparse|core\.(worktree|bare|sparsecheckout(cone)?|fsmonitor)"
    r"|extensions\.(worktreeconfig|refstorage)"
)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


class Template:
    def __init__(self, repository: Repository, keeps_file_modes: bool) -> None:
        self._repository = repository
        self.file_mode = "true" if keeps_file_modes else "false"

    def write(self, folder: Path) -> dict[str, str]:
        """All but HEAD and the index. Returns what each ref points at."""
        shared = self._repository.shared_folder
        for name in ("objects/info", "refs/heads", "info", "hooks"):
            (folder / name).mkdir(parents=True)
        _write(folder / "objects/info/alternates", f"{self._repository.objects}\n")
        _write(folder / "config", self._settings["local"])
        _write(folder / GLOBAL_SETTINGS, self._settings["global"])
        hooks = [f"hooks/{hook.name}" for hook in shared.glob("hooks/*") if hook.suffix != ".sample"]
        for name in (*_COPIED_FILES, *hooks):
            if (shared / name).is_file():
                shutil.copy(shared / name, folder / name)
        return self._write_refs(folder)

    def _write_refs(self, folder: Path) -> dict[str, str]:
        packed = {}
        for line in self._repository.git("for-each-ref", "--format=%(objectname) %(refname) %(symref)").splitlines():
            target, name, other_ref = line.split(" ")
            if other_ref:
                write_ref(folder, name, f"ref: {other_ref}")
            elif not name.startswith(_REFS_OF_A_CHECKOUT):
                packed[name] = target
        _write(folder / "packed-refs", "".join(f"{target} {name}\n" for name, target in packed.items()))
        return packed

    @functools.cached_property
    def _settings(self) -> dict[str, str]:
        """As they hold in the user's checkout: an `includeIf` may choose them by its place."""
        # Large files that an agent commits must outlive its clone.
        own: list[Setting] = [("lfs.storage", str(self._repository.shared_folder / "lfs"))]
        users: list[Setting] = []
        entries = self._repository.git.names("config", "--list", "--show-scope")
        for scope, entry in zip(entries[::2], entries[1::2], strict=True):
            key, has_value, value = entry.partition("\n")
            if _NOT_COPIED.fullmatch(key):
                continue
            if key == "core.hookspath" and Path(value).is_absolute():
                value = self._hooks_in_a_clone(Path(value))
            if scope == "global":
                users.append((key, value if has_value else None))
            # Git before 2.32 reads no global file of ours, and would commit in another name.
            if scope in ("local", "worktree") or (scope == "global" and key.startswith("user.")):
                own.append((key, value if has_value else None))
        own.append(("core.logallrefupdates", "true"))  # The reflog tells what the agent did.
        own.append(("core.filemode", self.file_mode))
        return {"global": _as_file(users), "local": _as_file(own)}

    def _hooks_in_a_clone(self, folder: Path) -> str:
        """Or an agent that installs a hook would write into the user's repository."""
        if folder.resolve().is_relative_to(self._repository.shared_folder.resolve()):
            return ".git/hooks"
        root = self._repository.root
        return str(folder.resolve().relative_to(root) if folder.resolve().is_relative_to(root) else folder)


def write_ref(git_folder: Path, name: str, target: str) -> None:
    (git_folder / name).parent.mkdir(parents=True, exist_ok=True)
    _write(git_folder / name, f"{target}\n")


def _as_file(settings: Iterable[Setting]) -> str:
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, has_subsection, name = rest.rpartition(".")
        lines.append(f'[{section} "{subsection.translate(_ESCAPES)}"]\n' if has_subsection else f"[{section}]\n")
        lines.append(f"\t{name}\n" if value is None else f'\t{name} = "{value.translate(_ESCAPES)}"\n')
    return "".join(lines)


def _write(path: Path, text: str) -> None:
    path.write_bytes(os.fsencode(text))
