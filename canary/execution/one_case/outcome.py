"""What a caller may ask of one run of a case, and what it gets back."""

from msgspec import Struct

from canary.errors import CannotJudge, InputError
from canary.findings.place import Clue
from canary.findings.result import Defect, Result, Unjudged
from canary.history import History
from canary.history.timeline import Timeline
from canary.runner.relay import Outlet


class RunOptions(Struct, frozen=True):
    """What the caller wants beside the result."""

    history: bool = False
    timeline: bool = False
    bundle: bool = True
    twin: bool = True  # Without it, only the patterns of the profile say what the harness claimed.
    judge: bool = True  # Without it, the outcome has only the history, which is not masked.
    origins: bool = False  # The history says what leads to the harness's source.
    survey: bool = False  # It says what the harness has touched.
    outlet: Outlet | None = None  # A server that the harness may post to.
    calls_max: int | None = None  # The run is stopped when one more begins.
    idle_s_max: float | None = None  # Or when, since its first call, no agent has worked for so long in all.
    pty_only_where_it_matters: bool = False  # The same case runs on a pipe too.
    details: bool = False  # The run's new files, whole prompts, and a history that is not masked.


DEFAULT_OPTIONS = RunOptions()


class CaseOutcome(Struct, frozen=True):
    """Exactly one of `result`, `unjudged` and `bad_input` is set; but not for a twin, a control or a needless case."""

    result: Result | None = None
    unjudged: Unjudged | None = None
    bad_input: str | None = None
    is_needless: bool = False  # It was not run, since it would go as the same case on a pipe does.
    was_hindered: bool = False  # It is unjudged, for our sandbox or for a limit of the machine.
    history: History | None = None
    timeline: Timeline | None = None
    clues: list[tuple[Defect, Clue]] = []  # From which the runner finds the place of each violation.
    secrets: list[str] = []  # Those that the case has shown, which a place's line of source may hold too.
    met_a_refusal: bool = False  # The real CLI would not have gone on with some call.
    new_files: dict[str, str] = {}  # The text of each that the run wrote, by its path as a profile would give it.
    prompts: dict[int, str] = {}  # By the call's number. The history has only the ends of a long one.

    def judged(self) -> Result:
        """The result, for a caller that cannot go on without one."""
        if self.unjudged:
            raise CannotJudge(self.unjudged.message, self.unjudged.output)
        if self.result is None:
            raise InputError(self.bad_input)
        return self.result
