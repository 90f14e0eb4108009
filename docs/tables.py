"""Rewrites what comes from the code: tables, schemas, codes.md and glossary.md. `--check` only says what is stale."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_args, get_type_hints

from codes_page import as_markdown

from canary.checks import CHECKS
from canary.cli.schemas import TYPES, schema_of
from canary.report.files import json_of
from canary.runplan.simulator.invariants import INVARIANTS
from canary.spec import Step
from canary.spec.scenario import ACTIONS
from canary.text.glossary import all_terms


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


def _glossary() -> str:
    blocks = ["# Glossary", "<!-- `python docs/tables.py` writes this page from canary/text/glossary.toml. -->"]
    for term in all_terms():
        blocks += [f"## {term.name}", f"{term.text} See {term.see}." if term.see else term.text]
    return "\n\n".join(blocks) + "\n"


TABLES = {"steps": _steps, "checks": _checks, "invariants": _invariants}


def _wanted() -> Iterator[tuple[Path, str]]:
    def table(match: re.Match[str]) -> str:
        return "\n".join([f"<!-- table: {match[1]} -->", *TABLES[match[1]](), ""])

    codes, glossary = Path(__file__).parent / "codes.md", Path(__file__).parent / "glossary.md"
    yield codes, as_markdown()
    yield glossary, _glossary()
    for page in set(Path(__file__).parent.glob("*.md")) - {codes, glossary}:
        yield page, re.sub(r"<!-- table: (\w+) -->\n(\|.*\n)*", table, page.read_text("utf-8"))
    for name in TYPES:
        yield Path(__file__).parent / "schemas" / f"{name}.json", json_of(schema_of(name)).decode()


def main() -> int:
    stale = {path: text for path, text in _wanted() if not path.exists() or path.read_text("utf-8") != text}
    for path, text in stale.items():
        if "--check" in sys.argv:
            print(f"{path.name} is stale. Run: python docs/tables.py")
        else:
            path.write_text(text, "utf-8")
    return int("--check" in sys.argv and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
