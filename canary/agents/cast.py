"""Casts a scenario for one seed: each task gets its tokens, its prompt and its default steps."""

import functools
import random
import re
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING

from canary.model.scenario import SENTINEL, TOKENS, Scenario, Step, Task
from canary.model.scenario_loader import PLACEHOLDER

if TYPE_CHECKING:
    from faker import Faker

LOCALES = ("en_US", "de_DE", "fr_FR", "ru_RU")
MARKER = re.compile(r"canary-task-(\d+)")

# No vowels and no digits, so that a token never spells a word or a status code that a harness looks for.
_TOKEN_LETTERS = "bcdfghjklmnpqrstvwxz"


@dataclass(frozen=True)
class Role:
    task: Task
    number: int
    tokens: dict[str, str]
    prose: str
    sentinel: bool = False

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def prompt(self) -> str:
        """Plain words on one line, so that a profile can put it anywhere. A scenario's own `desc` stays as it is."""
        return f"{self.task.desc or f'Do task {self.id}'} canary-task-{self.number}"

    @property
    def verify(self) -> list[str]:
        if self.task.verify is not None:
            return [self.plant(command) for command in self.task.commands]
        return [f"test -s {shlex.quote(path)}" for path in self.task.paths] or ["true"]

    def plant(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda match: self.tokens.get(match[1].lower(), match[0]), text)

    def steps(self, seat: str | None, attempt: int, review: bool) -> list[Step]:
        """The most specific `when` that matches wins. One that names no seat is for working seats only."""
        seats = (seat, "review") if review else (seat, "coder", None)  # Whatever the engine calls them.
        matching = [when for when in self.task.when if when.attempt in (None, attempt) and when.seat in seats]
        if matching:
            return max(matching, key=lambda when: (when.attempt is not None, when.seat is not None)).steps
        if review:
            return [Step(say="The work looks right.")]
        if self.task.steps is not None:
            return self.task.steps
        return [Step(say=f"{self.prose} {self.tokens['note']}"), *([Step(hold=True)] if self.sentinel else [])]


@functools.cache
def _faker(locale: str) -> "Faker":
    from faker import Faker

    return Faker(locale, providers=["faker.providers.lorem"])


def warm_up() -> None:
    for locale in LOCALES:
        _faker(locale)


def cast(scenario: Scenario, seed: int) -> list[Role]:
    rng = random.Random(f"{seed}/{scenario.name}")
    tasks = [(task, False) for task in scenario.file.task] + [(Task(SENTINEL), True)] * scenario.file.sentinel
    roles = []
    for number, (task, sentinel) in enumerate(tasks, 1):
        tokens = {name: f"{name}-" + "".join(rng.choices(_TOKEN_LETTERS, k=7)) for name in TOKENS}
        faker = _faker(rng.choice(LOCALES))
        faker.seed_instance(rng.getrandbits(32))  # Its draws are its own, so a faker upgrade changes prose only.
        roles.append(Role(task, number, tokens, faker.sentence(nb_words=4), sentinel))
    return roles
