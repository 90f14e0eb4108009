"""Leaves flushing to the runtime, which does it by line on a terminal and only at exit on a pipe."""

import sys

from canary.cli.runplan import main
from canary.runplan.host.terminal import Terminal


def write(_: Terminal, data: bytes) -> None:
    sys.stdout.write(data.decode())


setattr(Terminal, "write", write)

if __name__ == "__main__":
    main(prog_name="runplan")
