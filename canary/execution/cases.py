"""From what a user names to what can be run: a scenario, its cases, or its stubs alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import msgspec

from canary.agents.personas import PERSONAS
from canary.checks import CHECKS
from canary.errors import InputError, nearest
from canary.spec import DEFAULT_AGENT, Case, Io, Profile, Scenario
from canary.spec.case import FIRST_AGENTS, PROTOCOLS
from canary.spec.document import Document
from canary.spec.profile_loader import bare_profile
from canary.spec.scenario_loader import find_scenarios, load_scenario

if TYPE_CHECKING:
    from canary.runner.stubs.standalone import StandaloneStubs


def load(path: Path) -> Scenario:
    """A scenario, with the names that only the checks and the personas can vouch for checked too."""
    scenario = load_scenario(path)
    for key, names, known in (
        ("proves", scenario.file.proves, CHECKS),
        ("agents", scenario.file.agents, [*PERSONAS, *PROTOCOLS]),
    ):
        if unknown := [name for name in names if name not in known]:
            raise Document(path).error((key,), f"{unknown[0]!r} is not known. {nearest(unknown[0], known)}")
    return scenario


def cases_of(scenario: Scenario, profile: Profile, io: str, agent: str, seed: int) -> list[Case]:
    """Of those that `auto` gives for a pty, only a run can tell which are needed."""
    require_choice(io, [*get_args(Io), "auto", "both"], "I/O")
    require_choice(agent, [*PERSONAS, "auto", "both"], "agent")
    ios = [name for name in get_args(Io) if io in (name, "auto", "both")]
    if scenario.file.sim:  # Virtual time has no terminal.
        ios = ios[-1:]
    _refuse_unknown_names(scenario, profile)
    return [Case(scenario, profile, kind, name, seed) for name in _agents(scenario, agent) for kind in ios]


def _refuse_unknown_names(scenario: Scenario, profile: Profile) -> None:
    """Where there are no roles or tools at all, the scenario is not for this harness, and skips."""
    file = scenario.file
    roles = {role.name for role in (*profile.file.role, *file.role) if role.regexes}
    tools = {tool.name for tool in (*profile.file.tool, *file.tool)}
    named = [(("role", index, "name"), role.name, roles) for index, role in enumerate(file.role)]
    for index, one in enumerate(file.assertions):
        named += [
            (("assert", index, "role"), one.role or "", roles),
            (("assert", index, "tool"), one.tool or "", tools),
        ]
    for keys, name, known in named:
        if name and known and name not in known:
            problem = (
                f"neither it nor {profile.given_as} says which calls are those of {name!r}. {nearest(name, known)}"
            )
            raise Document(Path(scenario.path)).error(keys, problem)


def _agents(scenario: Scenario, choice: str) -> list[str]:
    """Of claude and codex, `auto` is the first that the scenario is for, and `both` is all that it is for."""
    listed = [name for name in scenario.file.agents or FIRST_AGENTS if name in FIRST_AGENTS] or [DEFAULT_AGENT]
    if choice == "auto":
        return listed[:1]
    if choice == "both":
        return listed
    return [choice]


def require_choice(word: str, choices: list[str], of: str) -> None:
    if word not in choices:
        raise InputError(f"{word!r} is not a choice of {of}. {nearest(word, choices)}")


def open_stubs(
    target: str, work: Literal["tasks", "iterations"], says_done: str | None, hold_s: float | None
) -> "StandaloneStubs":
    """The stubs of one scenario, with no sentinel: there is no runner for it to wait for."""
    from canary.runner.stubs.standalone import StandaloneStubs

    if work not in ("tasks", "iterations"):
        raise InputError(f"work={work!r} is not a choice. Choose from: iterations, tasks.")
    paths = find_scenarios([target])
    if len(paths) > 1:
        raise InputError(f"{target}: this is {len(paths)} scenarios. Name one, such as {paths[0]}.")
    scenario = load(paths[0])
    scenario = msgspec.structs.replace(scenario, file=msgspec.structs.replace(scenario.file, sentinel=False))
    return StandaloneStubs(scenario, bare_profile(work, says_done), hold_s=hold_s)
