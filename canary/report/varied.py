"""Says in two lines what a run varied of the harness's healthy run, and what it could not."""

from typing import get_args

from canary.findings.tried import SubjectKind, Tried
from canary.text.plain import count_of

_NAMED_MAX = 6


def what_was_varied(tried: Tried) -> list[str]:
    parts = [_in_words(kind, tried.varied[kind]) for kind in get_args(SubjectKind) if kind in tried.varied]
    lines = [f"Varied its healthy run: {'; '.join(parts)}."] if parts else []
    if lines and tried.left_to_nightly:
        lines[0] += f" `nightly` adds {tried.left_to_nightly} more variations."
    if tried.not_varied:
        lines.append(f"Could not vary {'; '.join(tried.not_varied)}".removesuffix(".") + ".")
    return lines


def _in_words(kind: SubjectKind, names: list[str]) -> str:
    if kind == "step":
        named = ", ".join(names[:_NAMED_MAX]) + (", ..." if names[_NAMED_MAX:] else "")
        return f"failed {count_of(len(names), 'step')} ({named})"
    if kind == "shape of work":
        return f"{count_of(len(names), 'shape')} of work"
    return count_of(len(names), kind)
