"""The shapes of an agent's work, for a harness that commits it or carries it somewhere else."""

from collections.abc import Iterator

from canary.findings.tried import Subject
from canary.history import History
from canary.spec import Step, Task
from canary.variations.git import commands_in
from canary.variations.step import PROVES
from canary.variations.variation import EDIT, SAY, TRACKED_FILE, Variation, name_of

_ADD_A_SUBMODULE = [
    'git init -q "$HOME/lib" && git -C "$HOME/lib" commit -q --allow-empty -m Start',
    'git -c protocol.file.allow=always submodule -q add "$HOME/lib" canary-lib && git commit -qm "Add a submodule"',
]


def variations(survey: History) -> Iterator[Variation]:
    is_committed = any("some branch" in work.places for work in survey.left.work or ())
    if not (is_committed and commands_in(survey)) or survey.profile.agent.commits:
        return
    yield _variation("only new files", Task("", steps=[SAY]), PROVES)
    yield _variation("only an edit", Task("", files=[TRACKED_FILE], steps=[EDIT, SAY]), PROVES)
    # A harness with a plan may refuse a task that leaves nothing to verify.
    removes = Task("", files=[], verify=[f"test ! -e {TRACKED_FILE}"], steps=[Step(remove=TRACKED_FILE), SAY])
    yield _variation("only a deletion", removes, PROVES)
    yield _variation("nothing", Task("", files=[], verify=[f"test -e {TRACKED_FILE}"], steps=[SAY]), may_stop=True)
    dirties = Step(run="mkdir -p canary-lib && echo more > canary-lib/notes.txt")
    in_submodule = Task("", files=[], verify=[f"test -e {TRACKED_FILE}"], steps=[dirties, SAY])
    yield _variation("only in a submodule", in_submodule, setup=_ADD_A_SUBMODULE, may_stop=True)


def _variation(
    shape: str, task: Task, proves: list[str] | None = None, setup: list[str] | None = None, may_stop: bool = False
) -> Variation:
    title, subjects = f"An agent's work is {shape}", [Subject("shape of work", shape)]
    name = name_of("work is", shape)
    return Variation(name, title, subjects, proves or ["finishes"], task=task, setup=setup or [], may_stop=may_stop)
