"""What a case was run on: the harness's checkouts and program, and the copy of the user's project."""

from pathlib import Path

from msgspec import Struct, structs

from canary.text.plain import count_of


class ProjectState(Struct, frozen=True):
    """Enough to tell whether two copies were of the same files."""

    tree: str  # Git's hash of all that was taken, but for ignored files.
    commit: str | None = None  # None: the folder is not the top of a repository with a commit.
    branch: str | None = None
    uncommitted_files: int = 0

    @property
    def origin(self) -> str:
        if self.commit is None:
            return "in a new repository"
        changes = f", with {count_of(self.uncommitted_files, 'uncommitted file')}" if self.uncommitted_files else ""
        return f"at commit {self.commit[:12]} on {self.branch or 'no branch'}{changes}"

    def __str__(self) -> str:
        return f"tree {self.tree[:12]}, {self.origin}"


class ProjectCopy(Struct, frozen=True):
    """The one copy that a run makes. All its cases start from that, and none from the user's folder."""

    path: str
    state: ProjectState
    files: int  # Those that each case gets a copy of.
    shared: list[str]  # Big ignored folders, which the cases link to.
    left_out: dict[str, str]  # By path, the reason.
    source: str  # The user's own folder.
    own: list[str] = []  # The shared folders, or entries of them, of which a case gets a copy after all.

    def to_own_for(self, path: Path) -> list[str]:
        """What more a case must have a copy of, to write at that path of the run's copy. As little as may do."""
        for name in self.shared:
            top = Path(self.path, "shared", name)
            if path.is_relative_to(top):
                entry = str(Path(name, *path.relative_to(top).parts[:1]))
                if entry not in self.own:
                    return [entry]
                return [] if name in self.own else [name]
        return [name for name in self.shared if name not in self.own]  # A link in one of them has led there.

    def with_own_copies_of_what_is_built(self) -> "ProjectCopy":
        """Where nothing tells us of a write. Of installed packages, that is only their caches."""
        own = []
        for name in self.shared:
            top = Path(self.path, "shared", name)
            if top.name == "node_modules":
                own += [f"{name}/{cache.name}" for cache in top.glob(".*") if cache.name not in (".bin", ".pnpm")]
            elif not (top / "pyvenv.cfg").exists():
                own.append(name)
        return structs.replace(self, own=own)


class Checkout(Struct, frozen=True):
    """A git work tree that holds the harness, its project or its profile."""

    path: str
    commit: str
    has_changes: bool = False  # To files that git tracks.

    def __str__(self) -> str:
        changes = ", with uncommitted changes" if self.has_changes else ""
        return f"{self.path} at commit {self.commit[:12]}{changes}"


class Program(Struct, frozen=True):
    """The script or program that the command starts."""

    path: str
    version: str  # That of its Python or npm package, or else `sha256:` and the start of the file's hash.

    def __str__(self) -> str:
        return f"{self.path} ({self.version})"


class Harness(Struct, frozen=True):
    checkouts: list[Checkout] = []
    program: Program | None = None
