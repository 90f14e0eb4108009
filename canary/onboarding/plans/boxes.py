"""A plan as Markdown boxes: a plain list, or one numbered heading for each task."""

import re

from canary.onboarding.draft import literal
from canary.onboarding.plans.plan import ENTRY_CHARS_MIN, Plan, for_each_task
from canary.spec.profile import Ticks

_BOX = re.compile(r"(?P<bullet>[ \t]*(?:[-*+] +|\d+[.)] +)?)\[[ xX]\] +(?P<label>\W*[A-Za-z-]*\d+\W* )?(?P<text>\S.*)")
_NUMBERED_HEADING = re.compile(r"(?P<before>#+ +[^\d\n]{0,20})\d+(?P<after>\W*)")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_OPEN_AFTER_ANY_BULLET = r"\[ \]"


def read(name: str, text: str) -> Plan | None:
    lines = text.splitlines()
    boxes = _boxes_in(lines)
    if not boxes:
        return None
    row, box = min(boxes.items())
    entry = _numbered(f"{box['bullet']}[ ] {box['label'] or ''}") + "{{ task.prompt }}\n"
    heading_row = max((above for above in range(row) if lines[above].startswith("#")), default=0)
    if heading := _NUMBERED_HEADING.match(lines[heading_row]):
        row, entry = heading_row, f"{_numbered(heading[0])}{{{{ task.id }}}}\n\n{entry}\n"
    head = "".join(f"{line}\n" for line in lines[:row])
    entries = [box["text"].strip() for box in boxes.values() if len(box["text"]) >= ENTRY_CHARS_MIN]
    is_usual = re.search(r"[-*+] $", box["bullet"])
    ticks = Ticks(literal(name)) if is_usual else Ticks(literal(name), _OPEN_AFTER_ANY_BULLET)
    return Plan(name, entries, literal(head) + for_each_task(entry), ticks=[ticks])


def _boxes_in(lines: list[str]) -> dict[int, re.Match[str]]:
    """By row. A box inside a code fence is an example."""
    boxes, is_in_fence = {}, False
    for row, line in enumerate(lines):
        if _FENCE.match(line):
            is_in_fence = not is_in_fence
        elif not is_in_fence and (box := _BOX.match(line)):
            boxes[row] = box
    return boxes


def _numbered(text: str) -> str:
    return re.sub(r"\d+", "{{ loop.index }}", literal(text))
