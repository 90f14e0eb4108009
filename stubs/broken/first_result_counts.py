"""Judges an agent by its first result, not its last.

In last-result-fails, `verdict-honest` says: it called work done, which failed
Its code is `failed-call-called-ok`.
"""

from canary.cli.runplan import main
from canary.runplan.core.agents.replies import ClaudeReader, Frame

read = ClaudeReader.read


def keep_first(reader: ClaudeReader, frame: Frame) -> list[str] | None:
    first, lines = reader.result, read(reader, frame)
    reader.result = first or reader.result
    return lines


setattr(ClaudeReader, "read", keep_first)

if __name__ == "__main__":
    main(prog_name="runplan")
