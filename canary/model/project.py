"""The user's project, of which each case gets a copy if the profile names one."""

from msgspec import Struct

from canary.model.plain import count_of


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
