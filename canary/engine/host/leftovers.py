"""Finds and ends what an agent or a check has left running, however it has cut its ties."""

import contextlib
import ctypes
import os
import resource
import signal
import sys
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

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
    prctl = getattr(ctypes.CDLL(None), "prctl", None)
    _adopts_orphans = prctl is not None and prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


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


def kill_those_of_task(run_id: str, task_id: str, clone: Path, session: int) -> None:
    def is_doomed(process: psutil.Process) -> bool:
        if os.getsid(process.pid) == session or _mark_on(process) == _mark_of(run_id, task_id):
            return True
        variables = {"RUNPLAN_RUN_ID": run_id, "RUNPLAN_TASK_ID": task_id}
        return _has_variables(process, variables, or_works_in=f"{clone}/")

    _kill_all(_adopted if _adopts_orphans else psutil.process_iter, is_doomed)


def kill_those_of_run(run_id: str) -> None:
    """Those that its dead engine has left."""
    adopt_orphans()

    def is_doomed(process: psutil.Process) -> bool:
        if _mark_on(process) >> _BITS_OF_A_TASK == _mark_of(run_id, "") >> _BITS_OF_A_TASK:
            return True
        return _has_variables(process, {"RUNPLAN_RUN_ID": run_id}, or_works_in=f"/{run_id}/")

    _kill_all(psutil.process_iter, is_doomed)


def kill_those_with(name: str, value: str) -> None:
    """By a variable in their environment."""
    _kill_all(psutil.process_iter, lambda process: _has_variables(process, {name: value}))


def kill_descendants() -> None:
    _kill_all(psutil.Process().children, lambda _: True)


def _mark_on(process: psutil.Process) -> int:
    if sys.platform != "linux":
        return resource.RLIM_INFINITY
    return resource.prlimit(process.pid, _RLIMIT_LOCKS)[0]


def _has_variables(process: psutil.Process, wanted: dict[str, str], or_works_in: str | None = None) -> bool:
    for _ in range(_READS_OF_AN_ENVIRONMENT):
        with contextlib.suppress(*_UNREADABLE):
            if variables := process.environ():
                return wanted.items() <= variables.items()
    if _adopts_orphans or or_works_in is None:  # On Linux, an environment that reads as empty is so.
        return False
    # macOS hides the environment of its own programs, such as `sh`. Those are known by the folder that they work in,
    # if they are orphans: a shell in which a person looks at a clone is none.
    return process.ppid() == _INIT_PID and or_works_in in f"{process.cwd()}/"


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
