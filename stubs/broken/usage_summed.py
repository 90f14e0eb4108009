"""Adds up the cumulative usage of every result.

In usage-cumulative, `usage-exact` says: the journal has input_tokens
Its code is `usage-miscounted`.
"""

from canary.cli.runplan import main
from canary.runplan.core.agents.replies import ClaudeReader, Frame
from canary.runplan.core.views.projections import total

read = ClaudeReader.read


def add_up(reader: ClaudeReader, frame: Frame) -> list[str] | None:
    before, lines = reader.usage, read(reader, frame)
    if frame.get("type") == "result":
        reader.usage = total([before, reader.usage])
    return lines


setattr(ClaudeReader, "read", add_up)

if __name__ == "__main__":
    main(prog_name="runplan")
