"""Turns a scenario into a script for each task and one seed: its tokens, its prompt and its default steps."""

import functools
import random
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING

from msgspec.structs import replace

from canary.history import Call, TaskFacts
from canary.history.history import Script
from canary.spec import Scenario, ScenarioFile, Step, Task
from canary.spec.scenario import SENTINEL
from canary.spec.step_rules import PLACEHOLDER
from canary.text.tokens import DEFAULT_DESC_PREFIX, cause_and_note, made_up_key, task_tag

if TYPE_CHECKING:
    from faker import Faker

LOCALES = ("en_US", "de_DE", "fr_FR", "ru_RU")
UNREAD = "canary-unread"  # A stub stops reading its prompt here.


@dataclass(frozen=True)
class TaskScript:
    task: Task
    number: int
    tokens: dict[str, str]
    prose: str
    sentinel: bool = False

    @property
    def id(self) -> str:
        return self.task.id

    @functools.cached_property
    def prompt(self) -> str:
        """Plain words on one line, so that a profile can put it anywhere. A scenario's own `desc` stays as it is."""
        words = [self.task.desc or DEFAULT_DESC_PREFIX + self.id, task_tag(self.number)]
        if not self.task.reads_prompt:
            words.append(UNREAD)
        words += ["padding"] * (self.task.prompt_chars // len("padding "))
        return " ".join(words)

    @property
    def verify(self) -> list[str]:
        if self.task.verify is not None:
            return [self.plant(command) for command in self.task.commands]
        return [f"test -s {shlex.quote(path)}" for path in self.task.paths] or ["true"]

    def plant(self, text: str, **more: str) -> str:
        tokens = {**self.tokens, **more}
        return PLACEHOLDER.sub(lambda match: tokens.get(match[1].lower(), match[0]), text)

    def steps(self, call: Call, env: dict[str, str], resumed: bool) -> list[Step]:
        """The most specific `when` that matches wins. One that names no seat is for working seats only."""
        review = call.phase == "review"
        seats = (
            (call.asked.seat, "review") if review else (call.asked.seat, "coder", None)
        )  # Whatever the harness calls them.
        matching = [
            when
            for when in self.task.when
            if when.seat in seats
            and when.attempt in (None, call.attempt)
            and when.resumed in (None, resumed)
            and (when.env is None or when.env in env)
        ]
        if matching:
            return max(matching, key=lambda when: when.conditions).steps
        if review:
            return [Step(say="The work looks right.")]
        if self.task.steps is not None:
            return self.task.steps
        says = Step(say=f"{self.prose} {self.tokens['note']}")
        return [says, Step(hold=True)] if self.sentinel else [says]


@functools.cache
def _faker(locale: str) -> "Faker":
    from faker import Faker

    return Faker(locale, providers=["faker.providers.lorem"])


def warm_up() -> None:
    for locale in LOCALES:
        _faker(locale)


def scripts_for(scenario: Scenario, seed: int) -> list[TaskScript]:
    rng = random.Random(f"{seed}/{scenario.name}")
    tasks = [(task, False) for task in scenario.file.task]
    if scenario.file.sentinel:
        tasks.append((Task(SENTINEL), True))
    secret = made_up_key(random.Random(f"{seed}/secret"))
    scripts = []
    for number, (task, sentinel) in enumerate(tasks, 1):
        tokens = {**cause_and_note(rng), "secret": secret}
        faker = _faker(rng.choice(LOCALES))
        faker.seed_instance(rng.getrandbits(32))  # Its draws are its own, so a faker upgrade changes prose only.
        scripts.append(TaskScript(task, number, tokens, faker.sentence(nb_words=4), sentinel))
    return scripts


def script_of_role(name: str, seed: int, secret: str) -> TaskScript:
    """It has its own tokens, and no work to do."""
    rng = random.Random(f"{seed}/role/{name}")
    return TaskScript(Task(name, files=[]), 0, {**cause_and_note(rng), "secret": secret}, "")


def script_for_checks(scenario: ScenarioFile, scripts: list[TaskScript], seed: int) -> Script:
    """An assertion gets the tokens of its `task` or `role`, and else those of the first task."""
    by_id = {script.id: script for script in scripts}
    planted = []
    for one in scenario.assertions:
        owner = script_of_role(one.role, seed, "") if one.role else by_id.get(one.task or "", scripts[0])
        texts = {**one.regexes, **({"command": one.command} if one.command else {})}
        planted.append(replace(one, **{key: owner.plant(text) for key, text in texts.items()}))
    stated = {task.id: task.stated for task in scenario.task if task.stated}
    hooks = [tool.name for tool in scenario.tool if tool.is_hook and tool.exit]
    return Script(planted, scenario.asserted_hold, stated, proves=scenario.proves, failing_hooks=hooks)


def secret_of(scripts: list[TaskScript]) -> str | None:
    """The made-up key, if some step prints it."""
    texts = (text for script in scripts for step in script.task.all_steps for text in step.texts)
    leaks = any(name.lower() == "secret" for text in texts for name in PLACEHOLDER.findall(text))
    return scripts[0].tokens["secret"] if leaks else None


def facts_of(
    scripts: list[TaskScript], checks: list[str], told_deps: bool = True, told_verify: bool = True
) -> list[TaskFacts]:
    return [_facts(script, checks, told_deps, told_verify) for script in scripts]


def _facts(script: TaskScript, checks: list[str], told_deps: bool, told_verify: bool) -> TaskFacts:
    task = script.task
    deps, verify = task.deps or [], [script.plant(command) for command in task.commands] + checks
    known_deps = deps if told_deps else []
    known_verify = verify if told_verify else []
    return TaskFacts(
        task.id,
        script.tokens["cause"],
        task.expect,
        task.failure_class,
        deps=known_deps,
        verify=known_verify,
        cause_in_verify=_may_print_cause(script, known_verify),
        untold=known_deps != deps or known_verify != verify,
        scripted_seats=[when.seat for when in task.when if when.seat],
        sentinel=script.sentinel,
        wave=task.wave,
    )


def _may_print_cause(script: TaskScript, verify: list[str]) -> bool:
    """A verify command can print the cause if it holds that token, or if a file that the stub writes does."""
    if not verify:
        return False
    files = [script.plant(step.text or "") for step in script.task.steps or () if step.write]
    return any(script.tokens["cause"] in text for text in verify + files)
