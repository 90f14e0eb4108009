"""The words that the explanations cannot do without, each with what it means."""

import re
from typing import NamedTuple


class Term(NamedTuple):
    pattern: str  # How it shows in a text.
    sentence: str


TERMS = (
    Term(r"\bcalls?\b", "A call is one run of an agent, such as `claude -p`. In a test, a scripted stand-in answers."),
    Term(r"\bblocked\b", "A task is blocked when the harness has given up on it, or on a task that it depends on."),
    Term(
        r"\bfailure blocks?\b",
        "A failure block is a few lines that a harness prints for a task that it gives up: the task and the cause, "
        "the path of its log, and the tail of that log. The profile's `terminal.block` is a regex for it.",
    ),
    Term(
        r"\bthe hold\b",
        "The hold is the time in which the canary keeps one agent waiting, so that the run cannot end. "
        "What shows only after it was not shown while the run went on.",
    ),
    Term(r"\bjournal\b", "The journal is the harness's own log of the run. The profile's `journal.path` names it."),
    Term(
        r"\btranscripts?\b",
        "A transcript is the harness's copy of what an agent wrote. The profile's `[transcript]` says where it is.",
    ),
    Term(
        r"\bmarker\b",
        "The marker is the text by which an agent says that the work is done, such as `ALL_DONE`. "
        "The profile gives it as `agent.says_done`.",
    ),
)


def terms_in(text: str) -> list[str]:
    return [term.sentence for term in TERMS if re.search(term.pattern, text, re.IGNORECASE)]
