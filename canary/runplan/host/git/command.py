"""Runs git for runplan: with no terminal, no hooks, and no wait without an end."""

import contextlib
import errno
import os
import re
import signal
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from canary.runplan.core.records.events import Obstacle
from canary.runplan.host import leftovers, processes

COMMAND_S_MAX = 600.0
_POLL_S = 0.25

NO_FILE_MODE, LINK_MODE, GITLINK_MODE = "000000", "120000", "160000"

# Verify commands judge a task, so hooks are off. Submodules are seen to one by one, and never fetched.
_CONFIG = (
    "core.quotePath=false",
    "maintenance.auto=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "color.ui=false",
    "log.showSignature=false",
    "submodule.recurse=false",
)
_ENVIRONMENT = {
    "LANGUAGE": "en",  # Some failures can be told apart only by git's words.
    "GIT_OPTIONAL_LOCKS": "0",  # A question takes no lock, which a kill would leave behind.
}
ANY_IDENTITY = ("user.name=runplan", "user.email=runplan@localhost")
_DISK_IS_FULL = re.compile("No space left|quota exceeded|Out of diskspace|unable to write", re.IGNORECASE)


class GitError(Exception):
    def __init__(self, said: str, obstacle: Obstacle = "repository") -> None:
        super().__init__(said)
        self.obstacle = obstacle


class GitTooSlow(GitError):
    pass


def obstacle_of(error: GitError | OSError) -> Obstacle:
    if isinstance(error, GitError):
        return error.obstacle
    return "disk-full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "repository"


class Change(NamedTuple):
    """How two trees differ in one path."""

    path: str
    old_mode: str
    new_mode: str
    old_id: str
    new_id: str

    @property
    def is_plain_file(self) -> bool:
        return self.new_mode not in (NO_FILE_MODE, LINK_MODE, GITLINK_MODE)


def _is_over_the_limit(waited_s: float) -> bool:
    return waited_s >= COMMAND_S_MAX


class Git(Struct, frozen=True):
    """Git, as it is run in one folder."""

    cwd: Path
    env: Mapping[str, str] = {}
    config: tuple[str, ...] = ()
    is_too_slow: Callable[[float], bool] = _is_over_the_limit

    def at(self, cwd: Path) -> "Git":
        return replace(self, cwd=cwd)

    def with_env(self, **variables: str | Path) -> "Git":
        return replace(self, env={**self.env, **{name: str(value) for name, value in variables.items()}})

    def with_config(self, *settings: str) -> "Git":
        return replace(self, config=(*self.config, *settings))

    def __call__(self, *args: str, stdin: str | None = None) -> str:
        return os.fsdecode(self.output(*args, stdin=stdin)).rstrip("\n")

    def answer(self, *args: str) -> str | None:
        """For a question to which git says no by failing."""
        try:
            return self(*args)
        except GitError:
            return None

    def names(self, command: str, *args: str) -> list[str]:
        """The entries that a command lists. A file's name may hold a line break, so they are parted by NUL."""
        return [name for name in self(command, "-z", *args).split("\0") if name]

    def untracked(self) -> list[str]:
        """Ignored or not. A folder with nothing tracked in it is one entry, which ends in a slash."""
        return self.names("ls-files", "--others", "--directory")

    def for_each(self, entries: Iterable[str], command: str, *args: str) -> None:
        """Give a command these entries on its stdin. With none, it is not run."""
        if listed := "".join(f"{entry}\0" for entry in entries):
            self(command, "-z", *args, stdin=listed)

    def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or self.answer("merge-base", "--is-ancestor", ancestor, commit) is not None

    def reflog(self) -> list[tuple[str, str]]:
        """Where HEAD has been, the latest first, and what took it there."""
        lines = self("reflog", "--format=%H %gs", "HEAD", "--").split("\n")
        return [(commit, action) for commit, _, action in (line.partition(" ") for line in lines if line)]

    def changes(self, *commits: str) -> list[Change]:
        """A renamed file is there under both its names."""
        options = ("--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")
        entries = self.names("diff", *options, *commits, "--")
        pairs = zip(entries[::2], entries[1::2], strict=True)
        return [Change(path, *facts.removeprefix(":").split()[:4]) for facts, path in pairs]

    def output(self, *args: str, stdin: str | None = None) -> bytes:
        options = [word for setting in (*_CONFIG, *self.config) for word in ("-c", setting)]
        try:
            with _pipe_with(os.fsencode(stdin or "")) as source, leftovers.starting():
                process = subprocess.Popen(
                    ["git", *options, *args],
                    cwd=self.cwd,
                    env={**processes.environment(), **_ENVIRONMENT, **self.env},
                    stdin=source,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,  # Ctrl-C must not cut a landing in half.
                )
        except OSError as error:
            raise GitError(f"cannot run git {args[0]}: {error}") from None
        with process:
            stdout, stderr = _output_of(process, args[0], self.is_too_slow)
        if process.returncode:
            said = (stdout + stderr).decode(errors="replace").strip()
            obstacle: Obstacle = "disk-full" if _DISK_IS_FULL.search(said) else "repository"
            raise GitError(said or f"git {args[0]} exited {process.returncode}", obstacle)
        return stdout


@contextlib.contextmanager
def _pipe_with(data: bytes) -> Iterator[int]:
    """`communicate` sends no more input once it has timed out, and a full disk has no room for a file."""
    if not data:
        yield subprocess.DEVNULL
        return
    source, sink = os.pipe()

    def send() -> None:
        with contextlib.suppress(BrokenPipeError), open(sink, "wb") as pipe:
            pipe.write(data)

    threading.Thread(target=send, daemon=True).start()
    try:
        yield source
    finally:
        os.close(source)


def _output_of(
    process: subprocess.Popen[bytes], name: str, is_too_slow: Callable[[float], bool]
) -> tuple[bytes, bytes]:
    """Polls are counted and no clock is read, so the time in which the machine was suspended does not count."""
    waited_s = 0.0
    while not is_too_slow(waited_s):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=_POLL_S)
        waited_s += _POLL_S
    leftovers.signal_group(process.pid, signal.SIGTERM)  # On this signal git removes its lock files.
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(processes.TERM_GRACE_S)
    leftovers.signal_group(process.pid, signal.SIGKILL)
    raise GitTooSlow(f"git {name} had not ended after {waited_s:g} s")


def git_folder_of(checkout: Path) -> Path:
    """Where git keeps a checkout's index and HEAD. In a linked worktree, `.git` is a file that names it."""
    dot_git = checkout / ".git"
    if not dot_git.is_file():
        return dot_git
    return checkout / os.fsdecode(dot_git.read_bytes()).removeprefix("gitdir: ").rstrip("\n")
