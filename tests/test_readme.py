"""What the README shows and counts is what the product does."""

import re

from canary.checks import CHECKS
from canary.model.scenario_loader import find_scenarios
from support.common import ROOT, canary

README = (ROOT / "README.md").read_text()


def without_times(text):
    return [" ".join(re.sub(r"\d+\.\d+", "T", line).split()) for line in text.splitlines()]


def test_the_red_run_on_the_first_screen_is_real(tmp_path):
    command, shown = re.search(r"\$ \./tox -e canary -- (.*?)\n(.*?)```", README, re.DOTALL).groups()
    printed = iter(without_times(canary("run", *command.split(), cwd=tmp_path).stdout))
    assert [line for line in without_times(shown) if line != "..." and line not in printed] == []


def test_its_counts_are_true():
    assert f"{len(CHECKS)} checks on {len(find_scenarios([]))} scenarios" in README
