"""From what a user names to what can be run: a scenario, its cases, or its stubs alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

import msgspec

from canary.agents.personas import PERSONAS
from canary.checks import CHECKS
from canary.model.case import Case, Io
from canary.model.document import Document
from canary.model.errors import InputError, nearest
from canary.model.profile import Profile
from canary.model.profile_loader import bare_profile
from canary.model.scenario import Scenario
from canary.model.scenario_loader import find_scenarios, load_scenario

if TYPE_CHECKING:
    from canary.runner.standalone_stubs import StandaloneStubs


def load(path: Path) -> Scenario:
    """A scenario, with the names that only the checks and the personas can vouch for checked too."""
    scenario = load_scenario(path)
    for key, names, known in (("proves", scenario.file.proves, CHECKS), ("agents", scenario.file.agents, PERSONAS)):
        for name in (name for name in names if name not in known):
            raise Document(path).error((key,), f"{name!r} is not known. {nearest(name, known)}")
    return scenario


def cases_of(scenario: Scenario, profile: Profile, io: str, agent: str, seed: int) -> list[Case]:
    """`auto` is the first agent that the scenario is for, and `both` is all of them."""
    agents, ios = scenario.file.agents or list(PERSONAS), [name for name in get_args(Io) if io in (name, "both")]
    if not ios or agent not in (*PERSONAS, "auto", "both"):
        word, choices = (agent, [*PERSONAS, "auto", "both"]) if ios else (io, [*get_args(Io), "both"])
        raise InputError(f"{word!r} is not a choice of {'agent' if ios else 'I/O'}. {nearest(word, choices)}")
    ios = ios[-1:] if scenario.file.sim else ios  # Virtual time has no terminal.
    chosen = {"auto": agents[:1], "both": agents}.get(agent, [agent])
    return [Case(scenario, profile, kind, name, seed) for name in chosen for kind in ios]


def open_stubs(
    target: str, work: Literal["tasks", "iterations"], says_done: str | None, hold_s: float | None
) -> "StandaloneStubs":
    """The stubs of one scenario, with no sentinel: there is no runner for it to wait for."""
    from canary.runner.standalone_stubs import StandaloneStubs

    if work not in ("tasks", "iterations"):
        raise InputError(f"work={work!r} is not a choice. Choose from: iterations, tasks.")
    paths = find_scenarios([target])
    if len(paths) > 1:
        raise InputError(f"{target}: this is {len(paths)} scenarios. Name one, such as {paths[0]}.")
    scenario = load(paths[0])
    scenario = msgspec.structs.replace(scenario, file=msgspec.structs.replace(scenario.file, sentinel=False))
    return StandaloneStubs(scenario, bare_profile(work, says_done), hold_s=hold_s)
