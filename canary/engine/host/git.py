"""Runs git for the engine: with no terminal, no hooks, and no wait without an end."""

import contextlib
import functools
import os
import signal
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path

from canary.engine.core.events import Obstacle
from canary.engine.host.processes import TERM_GRACE_S, environment, signal_group

COMMAND_S_MAX = 600.0
SIGNER_S_MAX = 30.0  # Time to type a passphrase or to touch a key. Every other task's git waits meanwhile.
AFTER_INTERRUPT_S = 2.0  # Once the run is interrupted, a wait that has lasted this long is given up.
_POLL_S = 0.25

# The gate is what checks a task, so hooks are off. Submodules are seen to one by one, and never fetched.
_CONFIG = ("core.quotePath=false", "maintenance.auto=false", "core.hooksPath=/dev/null", "submodule.recurse=false")


class GitError(Exception):
    def __init__(self, said: str, obstacle: Obstacle = "repository") -> None:
        super().__init__(said)
        self.obstacle = obstacle


class GitTooSlow(GitError):
    pass


def _is_over_the_limit(waited_s: float) -> bool:
    return waited_s >= COMMAND_S_MAX


def git(
    cwd: Path | str,
    *args: str,
    config: tuple[str, ...] = (),
    is_too_slow: Callable[[float], bool] = _is_over_the_limit,
) -> str:
    options = [word for setting in (*_CONFIG, *config) for word in ("-c", setting)]
    try:
        process = subprocess.Popen(
            ["git", *options, *args],
            cwd=cwd,
            env={**environment(), "LANGUAGE": "en"},  # Some failures can be told apart only by git's words.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C must not cut a landing in half.
        )
    except OSError as error:
        raise GitError(f"cannot run git {args[0]}: {error}") from None
    with process:
        stdout, stderr = _output_of(process, args[0], is_too_slow)
    if process.returncode:
        said = (stdout + stderr).decode(errors="replace").strip()
        raise GitError(said or f"git {args[0]} exited {process.returncode}")
    return stdout.decode(errors="surrogateescape").rstrip("\n")


def _output_of(
    process: subprocess.Popen[bytes], name: str, is_too_slow: Callable[[float], bool]
) -> tuple[bytes, bytes]:
    """Polls are counted and no clock is read, so the time in which the machine was suspended does not count."""
    waited_s = 0.0
    while not is_too_slow(waited_s):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=_POLL_S)
        waited_s += _POLL_S
    signal_group(process.pid, signal.SIGTERM)  # On this signal git removes its lock files.
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(TERM_GRACE_S)
    signal_group(process.pid, signal.SIGKILL)
    raise GitTooSlow(f"git {name} had not ended after {waited_s:g} s")


def answer_of(cwd: Path | str, *args: str) -> str | None:
    """For a question to which git says no by failing."""
    try:
        return git(cwd, *args)
    except GitError:
        return None


def names_from(cwd: Path | str, command: str, *args: str) -> list[str]:
    """The entries that a command lists. A file's name may hold a line break, so they are parted by NUL."""
    return [name for name in git(cwd, command, "-z", *args).split("\0") if name]


def contains(cwd: Path | str, commit: str, ancestor: str) -> bool:
    return commit == ancestor or answer_of(cwd, "merge-base", "--is-ancestor", ancestor, commit) is not None


def git_folder_of(checkout: Path) -> Path:
    """Where git keeps a checkout's index and HEAD. In a linked worktree, `.git` is a file that names it."""
    dot_git = checkout / ".git"
    if not dot_git.is_file():
        return dot_git
    return checkout / os.fsdecode(dot_git.read_bytes()).removeprefix("gitdir: ").rstrip("\n")


class Committer:
    """Runs the commands that make commits, in the user's name and with their signer."""

    def __init__(self, root: str, timeout_s: float, interrupted: threading.Event) -> None:
        self._root = root
        self._signer_s = min(SIGNER_S_MAX, timeout_s)
        self._interrupted = interrupted

    def run(self, cwd: Path, *args: str, config: tuple[str, ...] = ()) -> None:
        try:
            git(cwd, *args, config=(*self._identity, *config), is_too_slow=self._is_too_slow)
        except GitTooSlow as error:
            if self._signs():
                raise GitError(f"commit.gpgsign is on, and the signer did not answer: {error}", "signer") from None
            raise
        except GitError as error:
            if "failed to write commit object" in str(error) and self._signs():
                raise GitError(f"commit.gpgsign is on, and the signer refused: {error}", "signer") from None
            raise

    def run_unsigned(self, cwd: Path, *args: str) -> None:
        git(cwd, *args, config=(*self._identity, "commit.gpgsign=false"))

    @functools.cached_property
    def _identity(self) -> tuple[str, ...]:
        if answer_of(self._root, "var", "GIT_COMMITTER_IDENT"):
            return ()
        return ("user.name=runplan", "user.email=runplan@localhost")

    def _signs(self) -> bool:
        return answer_of(self._root, "config", "--bool", "commit.gpgsign") == "true"

    def _is_too_slow(self, waited_s: float) -> bool:
        if self._interrupted.is_set() and waited_s >= AFTER_INTERRUPT_S:
            return True
        if waited_s >= self._signer_s and self._signs():
            return True
        return _is_over_the_limit(waited_s)
