"""What the runner must know in mid-run, and cannot tell by itself: it judges nothing, and reads no words."""

from collections.abc import Callable
from typing import NamedTuple

from canary.history import History, Line
from canary.history.project import ProjectCopy


class Questions(NamedTuple):
    """Whoever starts a case says who answers each."""

    # Whether a history, with the one hold that it has, lacks nothing that the checks would ask for.
    evidence_is_in: Callable[[History], bool]
    # Why a harness that left this screen never got as far as a task.
    why_no_call: Callable[[History, list[Line], ProjectCopy | None], str]
