"""A plan as plain lines, or as a folder of files. Nothing in their looks tells, so a prompt must have quoted them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from canary.onboarding.draft import literal
from canary.onboarding.plans.plan import ENTRY_CHARS_MIN, Plan, for_each_task
from canary.text.tokens import TAG_PREFIX

_BULLET = re.compile(r"\s*(?:[-*+] +|\d+[.)] +|#{2,} +|TODO:? +)?")
_SEPARATOR = re.compile(r"(\t|\s*[|;]\s*|(?<=^\w)\s*:\s*|:\s+|,(?!\s))")
_LINES_MAX = 500
_TASKS_MIN = 2  # One line that is quoted is a prompt, and not a plan.


def read(name: str, text: str, asked: str) -> Plan | None:
    lines = text.splitlines()
    if len(lines) > _LINES_MAX or text.strip() in asked:
        return None
    tasks = {row: line for row, line in enumerate(lines) if line.strip() and not line.startswith("# ")}
    quoted = {row: form for row, line in tasks.items() if (form := _as_template(line, asked))}
    if not quoted or len(tasks) < _TASKS_MIN:
        return None
    row, form = min(quoted.items())
    head = "".join(f"{line}\n" for line in lines[:row])
    entries = [part for line in tasks.values() for part in _parts_of(line) if len(part) >= ENTRY_CHARS_MIN]
    return Plan(name, entries, literal(head) + for_each_task(f"{form}\n"))


def _parts_of(line: str) -> list[str]:
    words = _BULLET.sub("", line, count=1).strip()
    return list(dict.fromkeys([words, *_SEPARATOR.split(words)[::2]]))


def _as_template(line: str, asked: str) -> str | None:
    """The line as a template of one task, if a prompt has quoted it, or one of its columns."""
    bullet = _BULLET.match(line)
    assert bullet
    start, words = re.sub(r"\d+", "{{ loop.index }}", bullet[0]), line[bullet.end() :].strip()
    if len(words) >= ENTRY_CHARS_MIN and words in asked:
        return f"{start}{{{{ task.prompt }}}}"
    parts = _SEPARATOR.split(words)
    quoted = [part for part in parts[::2] if len(part) >= ENTRY_CHARS_MIN and part in asked]
    if not quoted:
        return None
    # The longest column that is quoted is the prompt. The first column, if it is another, is the id.
    slots = {parts[0]: "{{ task.id }}", max(quoted, key=len): "{{ task.prompt }}"}
    return start + "".join(slots.get(part, literal(part)) for part in parts)


def folders(texts: dict[str, str], asked: str) -> Iterator[Plan]:
    """Folders with a file for each task, of which some prompt has had the text or the name."""
    by_kind: dict[tuple[Path, str], list[str]] = defaultdict(list)
    for name in texts:
        by_kind[Path(name).parent, Path(name).suffix].append(name)
    for (folder, suffix), names in by_kind.items():
        entries = [texts[name].strip() for name in names if len(texts[name].strip()) >= ENTRY_CHARS_MIN]
        if folder == Path() or len(names) < _TASKS_MIN:
            continue
        if any(entry in asked for entry in entries):
            yield Plan(str(folder), entries, setup=_fills(folder, suffix, "{{ task.id }}"))
        elif any(name in asked for name in names):
            yield Plan(str(folder), names, setup=_fills(folder, suffix, TAG_PREFIX + "{{ loop.index }}"))


def _fills(folder: Path, suffix: str, stem: str) -> str:
    where, ending = literal(shlex.quote(str(folder))), literal(shlex.quote(suffix))
    path = f"{where}/{{{{ '%03d' % loop.index }}}}-{stem}{ending}"
    writes = for_each_task(f"echo {{{{ task.prompt | quote }}}} > {path}; ")
    return f"mkdir -p {where}; rm -f {where}/*{ending}; {writes}git add -A; git commit -qm 'The plan' --allow-empty"
