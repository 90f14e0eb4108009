"""Which variations a user has asked for, and their cases. They are known only once the harness has been surveyed."""

import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from canary.errors import CannotJudge, InputError, nearest
from canary.execution.cases import cases_of
from canary.spec import Case, Profile
from canary.spec.scenario import VARIATION_PREFIX
from canary.spec.scenario_loader import find_scenarios
from canary.variations.variation import Variation, Variations, survey_of

GROUP, CATALOGUE = "variations", "catalogue"


class Wanted(Struct, frozen=True):
    """Of the variations: the default ones or all, or only some that are named."""

    names: list[str] = []
    the_default: bool = False
    the_others: bool = False

    def __bool__(self) -> bool:
        return bool(self.names) or self.the_default

    def among(self, found: Variations, harness: str) -> list[Variation]:
        known = [variation.name for variation in found.all]
        if self.names and not known:
            raise CannotJudge(f"we could not vary {found.not_varied[0]}. See `canary run all-succeed`.")
        for name in self.names:
            if name not in known:
                raise InputError(f"{name}: {harness} has no such variation. {nearest(name, known)}")
        return [
            one
            for one in found.all
            if one.name in self.names or (self.the_default if one.is_default else self.the_others)
        ]


class Targets(NamedTuple):
    paths: list[Path]
    wanted: Wanted


def find_targets(targets: Iterable[str], all_variations: bool = False) -> Targets:
    """A file or a folder of the user's goes before a name."""
    targets = list(targets) or [CATALOGUE]
    names = [target for target in targets if not Path(target).exists()]
    named = [name for name in names if name.startswith(VARIATION_PREFIX) and not name.lower().endswith(".toml")]
    others = [target for target in targets if target not in named and (target != GROUP or target not in names)]
    is_whole = GROUP in names or CATALOGUE in names
    return Targets(find_scenarios(others) if others else [], Wanted(named, is_whole, is_whole and all_variations))


class Vary(Struct, frozen=True, tag=True):
    """The job to survey a harness. `survey` is the case that does."""

    survey: Case
    wanted: Wanted
    io: str
    shard: tuple[int, int] = (1, 1)

    def chosen(self, found: Variations) -> list[Variation]:
        """A name tells its shard, since each shard has a survey of its own, which may list them in another order."""
        index, count = self.shard
        wanted = self.wanted.among(found, self.survey.profile.given_as)
        return [one for one in wanted if zlib.crc32(one.name.encode()) % count == index - 1]

    def cases_for(self, variation: Variation) -> list[Case]:
        survey = self.survey
        return cases_of(variation.scenario, survey.profile, self.io, survey.agent, survey.seed)


def vary_jobs(profile: Profile, wanted: Wanted, io: str, agent: str, seed: int, shard: tuple[int, int]) -> list[Vary]:
    """One for each agent. The survey is on a pipe, unless every case is on a pty."""
    if not wanted:
        return []
    cases = cases_of(survey_of(profile.file), profile, "pty" if io == "pty" else "pipe", agent, seed)
    return [Vary(case, wanted, io, shard) for case in cases]
