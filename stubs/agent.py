"""The stub agent: it tells the director how it was called, and does as it is told.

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


def send(link: _socket.socket, message: "tuple[Any, ...]") -> None:
    data = marshal.dumps(message)
    link.sendall(len(data).to_bytes(4) + data)


def receive(link: _socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (more := link.recv(min(size - len(data), 1 << 20))):
            posix._exit(1)  # The director has gone, and so has our reason to live.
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


def read_stdin(link: _socket.socket, patience_s: float | None) -> bytes | None:
    import select

    chunks: list[bytes] = []
    try:
        while ready := select.select([0, link.fileno()], [], [], None if chunks else patience_s)[0]:
            if link.fileno() in ready:
                posix._exit(1)
            if not (chunk := posix.read(0, 1 << 16)):
                return b"".join(chunks)
            chunks.append(chunk)
    except OSError:
        return b"".join(chunks)
    return None


def write_file(path: bytes, data: bytes) -> None:
    for end in range(1, len(path)):
        if path[end : end + 1] == b"/" and not posix.access(path[:end], posix.F_OK):
            posix.mkdir(path[:end])
    fd = posix.open(path, posix.O_WRONLY | posix.O_CREAT | posix.O_TRUNC, 0o666)
    write(fd, data)
    posix.close(fd)


def run(argv: list[str]) -> None:
    import subprocess

    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        raise OSError(f"{argv[0]} exited {done.returncode}: {(done.stdout + done.stderr).decode(errors='replace')}")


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
    send(link, (sys.argv[2], sys.argv[3:], dict(posix.environ), posix.getcwd(), posix.isatty(0)))
    while True:
        order, *details = marshal.loads(receive(link, int.from_bytes(receive(link, 4))))
        try:
            if order == "exit":
                posix._exit(details[0])
            elif order == "die":
                _signal.signal(_signal.SIGTERM, _signal.SIG_DFL)
                posix.kill(posix.getpid(), getattr(_signal, details[0]))
            elif order == "stdin":
                send(link, (None, read_stdin(link, *details)))
            else:
                {"send": write, "file": write_file, "run": run}[order](*details)  # type: ignore[operator]
                send(link, (None, None))
        except OSError as error:
            send(link, (str(error), None))


if __name__ == "__main__":
    main()
