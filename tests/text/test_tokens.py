"""Each token that is made is recognised, and stays the same for its seed."""

import random

from canary.text import tokens


def test_the_tokens_of_a_seed_are_found_whole_in_a_line():
    made = [*tokens.cause_and_note(random.Random(0)).values(), tokens.made_up_key(random.Random(0))]
    assert made[0] == "cause-vtlhnlt"
    assert tokens.IN_AGENT_TEXT.findall(f"a root-cause-unknown: {', '.join(made)}.") == made


def test_a_tag_gives_its_number_however_many_digits_follow():
    assert tokens.task_numbers_in(f"{tokens.task_tag(12)}, {tokens.task_tag(1)}{'0' * 5000}") == [12, 100_000_000]
