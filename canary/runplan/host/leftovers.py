"""Finds and ends what an agent or a verify command has left running, however it has cut its ties.

A process is known by what it has inherited, and never by a recorded pid, which another may have by now.
"""

import contextlib
import ctypes
import functools
import os
import resource
import signal
import sys
import threading
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

_KILL_ROUNDS_MAX = 10  # A process may fork while it is being killed.
_PR_SET_CHILD_SUBREAPER = 36
_INIT_PID = 1
_READS_OF_AN_ENVIRONMENT = 2  # The first may come just as the process starts a new program.
# On macOS, psutil raises the last two for a process that is just then ending or starting a new program.
_UNREADABLE = (psutil.Error, OSError, SystemError)

# A limit that Linux has not enforced since version 2.4. A daemon may drop its environment, its session, its folder and
# its files, but it keeps its limits. So this one's value says which run and task a process comes from.
_RLIMIT_LOCKS = 10
_BITS_OF_A_TASK = 30

_adopts_orphans = False
_starting = threading.Lock()


def signal_group(pgid: int, number: int) -> None:
    """macOS refuses a signal to a group in which only zombies are left."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pgid, number)


def adopt_orphans() -> None:
    """On Linux, become the parent of whatever an agent leaves behind, even under `setsid env -i`."""
    global _adopts_orphans
    _adopts_orphans = _has_prctl() and ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


@functools.cache
def _has_prctl() -> bool:
    """Linux has, and macOS has not."""
    return hasattr(ctypes.CDLL(None), "prctl")


@contextlib.contextmanager
def starting(run_id: str | None = None, task_id: str = "") -> Iterator[None]:
    """Start each process inside this. It inherits the task's mark, or with no `run_id`, none."""
    with _starting, contextlib.ExitStack() as restore:
        if run_id and _adopts_orphans and (limits := resource.getrlimit(_RLIMIT_LOCKS))[1] == resource.RLIM_INFINITY:
            resource.setrlimit(_RLIMIT_LOCKS, (_mark_of(run_id, task_id), resource.RLIM_INFINITY))
            restore.callback(resource.setrlimit, _RLIMIT_LOCKS, limits)
        yield


def _mark_of(run_id: str, task_id: str) -> int:
    return zlib.crc32(run_id.encode()) << _BITS_OF_A_TASK | zlib.crc32(task_id.encode()) % (1 << _BITS_OF_A_TASK)


class _Signs(NamedTuple):
    """What tells where a process comes from."""

    mark: int
    variables: dict[str, str]
    folder: str  # Empty unless nothing else can be known of the process.

    def are_of_run(self, run_id: str) -> bool:
        if self.mark >> _BITS_OF_A_TASK == _mark_of(run_id, "") >> _BITS_OF_A_TASK:
            return True
        return self.variables.get("RUNPLAN_RUN_ID") == run_id or f"/{run_id}/" in self.folder

    def are_of_task(self, run_id: str, task_id: str, clone: Path) -> bool:
        if self.mark == _mark_of(run_id, task_id):
            return True
        wanted = {"RUNPLAN_RUN_ID": run_id, "RUNPLAN_TASK_ID": task_id}
        return wanted.items() <= self.variables.items() or f"{clone}/" in self.folder


def _signs_on(process: psutil.Process) -> _Signs:
    mark, variables = _mark_on(process), _environment_of(process)
    # macOS hides the environment of its own programs, such as `sh`. Those are known by the folder that they work in,
    # if they are orphans: a shell in which a person looks at a clone is none.
    is_hidden = not variables and not _has_prctl()
    folder = f"{process.cwd()}/" if is_hidden and process.ppid() == _INIT_PID else ""
    return _Signs(mark, variables, folder)


def _mark_on(process: psutil.Process) -> int:
    if sys.platform != "linux":
        return resource.RLIM_INFINITY
    return resource.prlimit(process.pid, _RLIMIT_LOCKS)[0]


def _environment_of(process: psutil.Process) -> dict[str, str]:
    for _ in range(_READS_OF_AN_ENVIRONMENT):
        with contextlib.suppress(*_UNREADABLE):
            if variables := process.environ():
                return variables
    return {}


def runs_with_processes(run_ids: Collection[str]) -> set[str]:
    """Those of these runs that have an agent, a verify command or a child of one alive on this machine."""
    found: set[str] = set()
    for process in psutil.process_iter():
        with contextlib.suppress(*_UNREADABLE):
            runs = set(filter(_signs_on(process).are_of_run, run_ids))
            if runs and process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                found |= runs
    return found


def has_processes(run_id: str) -> bool:
    return run_id in runs_with_processes([run_id])


def kill_those_of_task(run_id: str, task_id: str, clone: Path, session: int) -> None:
    def is_doomed(process: psutil.Process) -> bool:
        return os.getsid(process.pid) == session or _signs_on(process).are_of_task(run_id, task_id, clone)

    _kill_all(_adopted if _adopts_orphans else psutil.process_iter, is_doomed)


def kill_those_of_run(run_id: str) -> None:
    """Those that runplan left when it died."""
    _kill_all(psutil.process_iter, lambda process: _signs_on(process).are_of_run(run_id))


def kill_those_with(name: str, value: str) -> None:
    """By a variable in their environment."""
    _kill_all(psutil.process_iter, lambda process: _environment_of(process).get(name) == value)


def kill_descendants() -> None:
    _kill_all(psutil.Process().children, lambda _: True)


def _adopted() -> Iterator[psutil.Process]:
    """The main thread's children, among which are all orphans. psutil would read every process on the machine."""
    listing = Path(f"/proc/self/task/{os.getpid()}/children")
    if not listing.exists():
        yield from psutil.Process().children()
        return
    for pid in {*listing.read_bytes().split(), *listing.read_bytes().split()}:  # A read may skip one as another ends.
        with contextlib.suppress(psutil.Error):
            yield psutil.Process(int(pid))


def _kill_all(candidates: Callable[[], Iterable[psutil.Process]], is_doomed: Callable[[psutil.Process], bool]) -> None:
    """With their children."""
    for _ in range(_KILL_ROUNDS_MAX):
        doomed: list[psutil.Process] = []
        for process in candidates():
            with contextlib.suppress(*_UNREADABLE):
                if process.pid != os.getpid() and is_doomed(process):
                    doomed += [process, *process.children(recursive=True)]
                    if os.getpgid(process.pid) == process.pid:  # Its group may hold orphans that dropped the marks.
                        signal_group(process.pid, signal.SIGKILL)
        if not doomed:
            return
        for process in doomed:
            with contextlib.suppress(psutil.Error):
                process.kill()
        _, stay = psutil.wait_procs(doomed, timeout=1)
        if stay:  # Such as a zombie that nobody collects. Another round would wait for it again.
            return
