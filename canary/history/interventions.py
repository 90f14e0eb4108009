"""What we did to the harness beside playing its agents, and what that excuses it from."""

from enum import Enum
from typing import Literal

from msgspec import Struct

from canary.history.moment import Moment
from canary.spec.scenario import Act

# `reply`: a role or a tool of the scenario answered in its own way. `obstacle`: the scenario says `may_stop`.
InterventionKind = Act | Literal["keys", "reply", "obstacle"]
SIGNALS: tuple[Act, ...] = ("ctrl-c", "sigint", "sigterm", "sigkill")


class Intervention(Struct, frozen=True):
    at: Moment
    kind: InterventionKind


class Duty(Enum):
    """What a harness owes its user. Each value lists the interventions that excuse it from that."""

    # To see each call through as its policy says, and to tell how it went. Once it is stopped, it may drop
    # what it had not read, and what it said before a restart may be out of date.
    SEE_THROUGH = (*SIGNALS, "tear-journal", "restart")
    # To end what it started, and to write out what it holds.
    TIDY_UP = ("sigkill",)
    # To go on with healthy work, and to accept it. A key or a reviewer may give it a reason that we cannot know.
    ACCEPT_WORK = ("keys", "reply", "obstacle")
    SHOW = ("close-stdout",)
