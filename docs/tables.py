"""Rewrites the tables of these pages that come from the code. With `--check`, only says whether one is stale."""

import re
import sys
from pathlib import Path

from msgspec import inspect

from canary.checks import CHECKS
from canary.model.scenario import Step


def _steps() -> list[str]:
    step = inspect.type_info(Step)
    assert isinstance(step, inspect.StructType)
    rows = []
    for field in step.fields:
        for kind in [field.type, *getattr(field.type, "types", ())]:
            if about := (getattr(kind, "extra_json_schema", None) or {}).get("description"):
                rows.append(f"| `{field.name}` | {about} |")
    return ["| Step | What the stub does |", "|---|---|", *dict.fromkeys(rows)]


def _checks() -> list[str]:
    return ["| Check | Promise |", "|---|---|", *(f"| `{name}` | {check.promise} |" for name, check in CHECKS.items())]


TABLES = {"steps": _steps, "checks": _checks}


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
