"""Raises while it prints the recap.

In quarantine-live, `finishes` says: the harness crashed
Its code is `harness-crashed`.
"""

from canary.cli.runplan import main
from canary.runplan.core.views.display import Display, Shown

recap = Display.recap


def off_by_one(display: Display) -> list[Shown]:
    lines = recap(display)
    return [lines[number] for number in range(1, len(lines) + 1)]


setattr(Display, "recap", off_by_one)

if __name__ == "__main__":
    main(prog_name="runplan")
