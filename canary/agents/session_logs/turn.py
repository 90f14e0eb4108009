"""What the readers of both CLIs' logs return."""

from typing import NamedTuple

from canary.agents.recording import StepTable

# Frames alone bring no opening. With this step before them, the stub opens the call in its own words.
STUB_OPENS: StepTable = {"sleep": 0}


class LoggedTurn(NamedTuple):
    """The answer to one prompt. Its steps are not masked yet, and a `frame` is still a dict."""

    steps: list[StepTable]
    succeeded: bool | None  # None: it never ended.
