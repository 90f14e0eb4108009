"""Rewrites the tables of these pages that come from the code. With `--check`, only says whether one is stale."""

import re
import sys
from pathlib import Path
from typing import get_args, get_type_hints

from canary.checks import CHECKS
from canary.model.scenario import ACTIONS, Step
from canary.sim.invariants import INVARIANTS


def _steps() -> list[str]:
    hints = get_type_hints(Step)
    rows = ["| Step | Modifiers | What the stub does |", "|---|---|---|"]
    for name, (modifiers, about) in ACTIONS.items():
        choices = [f"`{word}`" for kind in get_args(hints[name]) for word in get_args(kind)]
        one_of = f" One of {', '.join(choices)}." if choices else ""
        rows.append(f"| `{name}` | {', '.join(f'`{word}`' for word in modifiers)} | {about}{one_of} |")
    return rows


def _checks() -> list[str]:
    return ["| Check | Promise |", "|---|---|", *(f"| `{name}` | {check.promise} |" for name, check in CHECKS.items())]


def _invariants() -> list[str]:
    return [
        "| Invariant | Promise |",
        "|---|---|",
        *(f"| `{name}` | {one.promise} |" for name, one in INVARIANTS.items()),
    ]


TABLES = {"steps": _steps, "checks": _checks, "invariants": _invariants}


def main() -> int:
    stale = False
    for page in Path(__file__).parent.glob("*.md"):
        old = page.read_text("utf-8")
        new = re.sub(
            r"<!-- table: (\w+) -->\n(\|.*\n)*",
            lambda match: "\n".join([f"<!-- table: {match[1]} -->", *TABLES[match[1]](), ""]),
            old,
        )
        if new != old and "--check" in sys.argv:
            print(f"{page.name} is stale. Run: python docs/tables.py")
            stale = True
        elif new != old:
            page.write_text(new, "utf-8")
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
