"""One reading of a file, or of a folder, as a plan."""

from dataclasses import dataclass, field

from canary.onboarding.draft import Draft, literal
from canary.spec.profile import Ticks

ENTRY_CHARS_MIN = 5  # A shorter text could be in a prompt by chance, as a record's `"type": "task"` is.


@dataclass(frozen=True)
class Plan:
    path: str
    entries: list[str]  # The texts of the user's own tasks.
    template: str = ""  # Of the file.
    setup: str = ""  # For a folder, the shell line that fills it.
    ticks: list[Ticks] = field(default_factory=list)  # The ways in which an agent might mark a task as done.
    template_with_verify: str = ""  # Where its tasks have a verify command.

    def put_in(self, draft: Draft, with_verify: bool = False) -> Draft:
        draft = draft.but(plan=self.path)
        if self.setup:
            return draft.with_keys(setup=[self.setup])
        template = self.template_with_verify if with_verify else self.template
        return draft.with_keys(files={**draft.keys.files, literal(self.path): template})


def for_each_task(template: str) -> str:
    return f"{{% for task in tasks %}}{template}{{% endfor %}}"
