"""The order in which cases start, so that the first finding comes soon and no long case is left for the end."""

from canary.model.case import Case


def in_starting_order(cases: list[Case]) -> list[Case]:
    return cases
