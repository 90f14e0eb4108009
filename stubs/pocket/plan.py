"""The task runner's plan: a Markdown list of boxes, such as `- [ ] docs (after parser, lexer): Write the manual`.

Indented lines below a box belong to its prompt. What stands in a code fence is never a task.
"""

import re
from pathlib import Path
from typing import NamedTuple

BOX = re.compile(r"- \[(?P<tick>[ x])\] (?P<name>[\w.-]+)(?: \(after (?P<after>[^)]*)\))?: (?P<prompt>.*)")


class Task(NamedTuple):
    name: str
    after: list[str]
    prompt: str
    is_ticked: bool
    line_number: int


def tasks_in(lines: list[str]) -> list[Task]:
    tasks: list[Task] = []
    in_fence = False
    for number, line in enumerate(lines):
        if line.startswith("```"):
            in_fence = not in_fence
        elif in_fence:
            continue
        elif box := BOX.fullmatch(line):
            after = box["after"].split(", ") if box["after"] else []
            tasks.append(Task(box["name"], after, box["prompt"], box["tick"] == "x", number))
        elif tasks and line.startswith("  "):
            tasks[-1] = tasks[-1]._replace(prompt=f"{tasks[-1].prompt}\n{line[2:]}")
    return tasks


def read_lines(path: Path) -> list[str]:
    return path.read_text("utf-8").split("\n")


def tick_box(path: Path, name: str) -> None:
    """The plan is read afresh, since an agent may have changed it, and replaced whole, since we may be killed."""
    lines = read_lines(path)
    for task in tasks_in(lines):
        if task.name == name:
            lines[task.line_number] = lines[task.line_number].replace("- [ ]", "- [x]", 1)
    draft = path.with_name(f".{path.name}.new")
    draft.write_text("\n".join(lines), "utf-8")
    draft.replace(path)
