"""A scenario's `[sim]` table: what only virtual time can replay, on `runplan`'s core."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

VirtualSeconds = Annotated[float, Meta(ge=0, le=600)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]

How = Literal["kill-before", "tear", "kill-unprinted", "kill-after", "sigint"]
Says = Literal["approve", "approve-twice", "approve-then-revoke", "revoke", "nothing"]
Reads = Literal["whole", "merged", "pieces"]
Trouble = Literal["short-lock", "stale-lock", "signer", "unmerged", "submodule-edit", "ignored-work", "silent-check"]

ANY_RECORD = "*"


class ScriptedStop(Struct, frozen=True, omit_defaults=True):
    """The harness is stopped at the `nth` record of this kind, counted from its latest start."""

    how: How
    record: str = ANY_RECORD
    nth: Annotated[int, Meta(ge=1)] = 1
    then: Literal["resume", "retry", "leave"] = "resume"


class ScriptedAnswer(Struct, frozen=True, omit_defaults=True):
    says: Says
    after_s: VirtualSeconds = 0.0


class ScriptedMoney(Struct, frozen=True, omit_defaults=True):
    balance_usd: Dollars
    ceiling_usd: Positive
    floor_usd: Dollars = 0.0
    expiry_s: Annotated[float, Meta(gt=0, le=600)] = 2.0


class Sim(Struct, frozen=True, omit_defaults=True):
    timing: Annotated[int, Meta(ge=0)] = 0  # The seed of all delays. With 0, everything takes a millisecond.
    reads: Reads = "whole"
    jobs: Annotated[int, Meta(ge=1, le=256)] = 4
    ladder: list[Literal["retry", "rebind"]] | None = None
    fallback: bool = False
    review: bool = True
    budget_usd: Positive | None = None
    money: ScriptedMoney | None = None
    decisions: list[str] = []
    answers: list[ScriptedAnswer] = []
    notes_s: list[VirtualSeconds] = []
    stops: list[ScriptedStop] = []
    setup: list[str] = []
    troubles: dict[str, Trouble] = {}  # By task: what it meets in git, or in its checks.
