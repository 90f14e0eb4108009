"""The stub agent: it tells the stub server how it was called, and does as it is told.

It starts once for every call, under `python -I -S`, so it imports only what is built into the interpreter.
Usage: agent.py SOCKET NAME [ARGUMENT ...]
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


FILE_BYTES_MAX = 16 << 20
CHUNK_BYTES = 1 << 16
LIFELINE = "/life"  # A second socket, at which the stub server listens and never answers.


def send(link: _socket.socket, message: "tuple[Any, ...]") -> None:
    data = marshal.dumps(message)
    link.sendall(len(data).to_bytes(4) + data)


def receive(link: _socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        try:
            more = link.recv(min(size - len(data), 1 << 20))
        except ConnectionError:
            more = b""
        if not more:
            posix._exit(1)  # The stub server has gone, so no more orders will come.
        data += more
    return bytes(data)


def write(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[posix.write(fd, rest) :]
        except BlockingIOError:  # Node.js leaves the pipes that it shares non-blocking.
            import select

            select.select([], [fd], [])


SLOW_READERS: set[int] = set()


def has_unread_bytes(fd: int) -> bool:
    import fcntl
    import stat
    import termios

    status = posix.fstat(fd)
    if not stat.S_ISFIFO(status.st_mode):
        return any(fcntl.ioctl(fd, termios.TIOCOUTQ, bytes(4)))
    # To the writer of a pipe, macOS tells it by the size, and Linux by FIONREAD. Each answers the other with 0.
    return status.st_size > 0 or any(fcntl.ioctl(fd, termios.FIONREAD, bytes(4)))


def await_reader(link: _socket.socket, fd: int, patience_s: float) -> None:
    """No event says that a pipe or socket has been emptied, so it keeps asking."""
    import select
    import time

    deadline = time.monotonic() + patience_s
    try:
        while fd not in SLOW_READERS and has_unread_bytes(fd):
            if select.select([link], [], [], 0.002)[0]:
                posix._exit(1)
            if time.monotonic() > deadline:
                SLOW_READERS.add(fd)
    except OSError:
        pass  # This kind of stream cannot say.


def read_stdin(link: _socket.socket, patience_s: float | None, stop_at: bytes | None) -> bytes | None:
    import select

    data = bytearray()
    while True:
        wait_s = None if data else patience_s  # Only the first byte has a deadline.
        ready = select.select([0, link.fileno()], [], [], wait_s)[0]
        if link.fileno() in ready:
            posix._exit(1)
        if not ready:
            return None
        try:
            chunk = posix.read(0, CHUNK_BYTES)
        except OSError:
            break
        if not chunk:
            break
        data += chunk
        # Only the new end is searched, since a prompt may be very long.
        if stop_at and stop_at in data[-(len(chunk) + len(stop_at)) :]:
            break
    return bytes(data)


def start_child(link: _socket.socket, kind: str) -> int:
    ignored = (_signal.SIGTERM, _signal.SIGINT) if kind == "ignores-term" else ()
    for number in ignored:
        _signal.signal(number, _signal.SIG_IGN)
    lifeline = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    lifeline.connect(sys.argv[1].rpartition("/")[0] + LIFELINE)
    if pid := posix.fork():
        lifeline.close()
        for number in ignored:
            _signal.signal(number, lambda *_: send(link, ()))
        if kind in ("touches-terminal", "reads-terminal"):
            posix.waitpid(pid, 0)
        return pid
    try:
        link.close()
        if kind == "touches-terminal":  # From a background group, this stops the whole group.
            import termios

            terminal = posix.open("/dev/tty", posix.O_RDWR)
            termios.tcsetattr(terminal, termios.TCSANOW, termios.tcgetattr(terminal))
        elif kind == "reads-terminal":  # So does this. In the foreground it finds nothing typed, and goes on.
            posix.read(posix.open(posix.ttyname(0), posix.O_RDONLY | posix.O_NONBLOCK | posix.O_NOCTTY), 1)
        else:
            if kind != "holds-stdout":  # One fault at a time.
                posix.closerange(0, 3)
            _signal.signal(_signal.SIGHUP, _signal.SIG_IGN)  # Or a closing pty would tidy up for the harness.
            lifeline.recv(1)  # Like the stub, it goes when the stub server does.
    finally:
        posix._exit(0)


def write_file(path: bytes, data: bytes) -> None:
    for end in range(1, len(path)):
        is_folder = path[end : end + 1] == b"/"
        if is_folder and not posix.access(path[:end], posix.F_OK):
            posix.mkdir(path[:end])
    fd = posix.open(path, posix.O_WRONLY | posix.O_CREAT | posix.O_TRUNC, 0o666)
    write(fd, data)
    posix.close(fd)


def read_file(path: bytes) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read(FILE_BYTES_MAX)
    except IsADirectoryError:
        return b""
    except (OSError, ValueError):
        return None


def path_without_tools() -> str:
    """The folder of the stand-ins is beside the socket."""
    import os

    tools = os.path.join(os.path.dirname(sys.argv[1]), "tools")
    return os.pathsep.join(folder for folder in os.get_exec_path() if folder != tools)


def run(argv: list[str], cwd: str | None, unset: list[str] | None) -> bytes:
    """With `unset`, the command is our own, and no stand-in answers it."""
    import os
    import subprocess

    env = None
    if unset is not None:
        env = {name: value for name, value in os.environ.items() if name not in unset} | {"PATH": path_without_tools()}
    done = subprocess.run(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise OSError(f"{argv[0]} exited {done.returncode}: {(done.stdout + done.stderr).decode(errors='replace')}")
    return done.stdout + done.stderr


SERVERS: "dict[str, tuple[Any, bytearray]]" = {}  # Each MCP server's process, and what it has sent past a line.


def talk(
    link: _socket.socket, name: str, argv: list[str], env: dict[str, str], data: bytes, patience_s: float
) -> bytes:
    """Like the real CLIs, it keeps a server's stderr to itself."""
    import os
    import select
    from subprocess import DEVNULL, PIPE, Popen

    _signal.signal(_signal.SIGPIPE, _signal.SIG_IGN)
    try:
        if name not in SERVERS:
            SERVERS[name] = Popen(argv, env=os.environ | env, stdin=PIPE, stdout=PIPE, stderr=DEVNULL), bytearray()
        server, held = SERVERS[name]
        write(server.stdin.fileno(), data)
    except BrokenPipeError:
        pass
    except OSError:
        return b""
    finally:
        _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    chunk = bytes(held)
    while b"\n" not in chunk:
        ready = select.select([server.stdout, link], [], [], patience_s)[0]
        if link in ready:
            posix._exit(1)
        if not ready:
            return b""  # The server is silent.
        chunk = posix.read(server.stdout.fileno(), CHUNK_BYTES)
        if not chunk:
            return b""  # The server has ended.
        held += chunk
    line = bytes(held[: held.index(b"\n") + 1])
    del held[: len(line)]
    return line


def become_real(name: str) -> None:
    import os
    import shutil

    path = shutil.which(name, path=path_without_tools())
    if path is None:
        write(2, f"{name}: command not found\n".encode())
    else:
        os.execv(path, [path, *sys.argv[3:]])  # By its path, an interpreter finds its virtual environment.


is_listening = False  # A long-lived agent reads stdin between its orders.


def listen() -> None:
    global is_listening
    is_listening = True


def pass_input_on(link: _socket.socket) -> None:
    """Until the next order is there. A message of one part is input, and an empty one its end."""
    global is_listening
    import select

    while is_listening:
        ready = select.select([0, link.fileno()], [], [])[0]
        if link.fileno() in ready:
            return
        try:
            chunk = posix.read(0, CHUNK_BYTES)
        except BlockingIOError:
            continue
        except OSError:
            chunk = b""
        send(link, (chunk,))
        if not chunk:
            is_listening = False


NO_REPLY = object()  # A stub that outlives its own signal must not be given more to do.


def obey(link: _socket.socket, order: str, details: "list[Any]") -> object:
    """Carry out one order, and return its reply."""
    if order == "exit":
        posix._exit(details[0])
    if order == "die":
        _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)
        posix.kill(posix.getpid(), getattr(_signal, details[0]))
        return NO_REPLY
    without_link = {
        "send": write,
        "file": write_file,
        "remove": posix.unlink,
        "read": read_file,
        "listen": listen,
        "run": run,
        "real": become_real,
    }
    if order in without_link:
        return without_link[order](*details)  # type: ignore[operator]
    with_link = {"stdin": read_stdin, "reader": await_reader, "talk": talk, "child": start_child}
    return with_link[order](link, *details)  # type: ignore[operator]


def main() -> None:
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    _signal.signal(_signal.SIGPIPE, _signal.SIG_DFL)
    while (spare := posix.open("/dev/null", posix.O_RDWR)) <= 2:
        pass  # A stream that the harness closed must not become our socket.
    posix.close(spare)
    link = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        link.connect(sys.argv[1])
    except OSError:
        posix._exit(1)
    send(link, (posix.getpid(), sys.argv[2], sys.argv[3:], dict(posix.environ), posix.getcwd(), posix.isatty(0)))
    while True:
        if is_listening:
            pass_input_on(link)
        order, *details = marshal.loads(receive(link, int.from_bytes(receive(link, 4))))
        try:
            if (reply := obey(link, order, details)) is not NO_REPLY:
                send(link, (None, reply))
        except (OSError, ValueError) as error:
            send(link, (str(error), None))


if __name__ == "__main__":
    main()
