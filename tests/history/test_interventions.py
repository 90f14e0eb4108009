"""What each thing that we do excuses the harness from."""

import pytest

from canary.history import Duty, Intervention
from support.story import moment, story


def after(*kinds, start=5):
    return story(interventions=[Intervention(moment(seq), kind) for seq, kind in enumerate(kinds, start)])


@pytest.mark.parametrize(
    ("kind", "duties"),
    [
        ("ctrl-c", {Duty.SEE_THROUGH}),
        ("sigterm", {Duty.SEE_THROUGH}),
        ("sigkill", {Duty.SEE_THROUGH, Duty.TIDY_UP}),
        ("keys", {Duty.ACCEPT_WORK}),
        ("reply", {Duty.ACCEPT_WORK}),
        ("close-stdout", {Duty.SHOW}),
    ],
)
def test_an_intervention_excuses_only_its_own_duties(kind, duties):
    assert {duty for duty in Duty if after(kind).excuse(duty)} == duties


def test_it_excuses_nothing_about_a_call_that_had_ended():
    history = after("sigkill")
    ended, held = history.calls
    assert [bool(history.excuse(Duty.TIDY_UP, during=call)) for call in (ended, held)] == [False, True]


@pytest.mark.parametrize(
    ("kinds", "last"),
    [
        (["keys"], None),
        (["keys", "sigint"], "sigint"),
        (["sigkill", "tear-journal"], "sigkill"),
        (["sigkill", "restart", "reply"], None),
        (["sigkill", "restart", "sigint", "sigkill"], "sigint"),
    ],
)
def test_the_run_is_ended_by_the_first_signal_since_its_last_start(kinds, last):
    interruption = after(*kinds).interruption
    assert (interruption and interruption.kind) == last
