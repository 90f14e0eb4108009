"""Which printed lines a journal has no record of."""

import pytest

from canary.reading.coverage import uncovered
from canary.spec.profile import JournalKeys, LineMapping
from support.story import lines

MAPPINGS = [
    LineMapping(r"^(?P<id>\w+) done$", {"kind": "done"}),
    LineMapping(r"^(?P<id>\w+) failed\n  why: (?P<error__text>.*)$", {"kind": "failed"}),
    LineMapping(r"^recap (?P<id>\w+)$", {"kind": "failed"}, recap=True),
]


RECORDS = '{"kind":"done","id":"a"}\n{"kind":"failed","id":7,"error":{"text":"é"}}\n{"kind":"done","id":"c"}\n{"ki'


@pytest.mark.parametrize(
    ("screen", "bare"),
    [
        (["banner v1", "a done", "", "7 failed", "  why: é", "c done", "recap 7"], []),
        (["a done", "a done"], ["a done"]),
        (["c done", "a done"], ["a done"]),
        (["b done", "hello"], ["b done", "hello"]),
        (["7 failed", "  why: other"], ["7 failed", "  why: other"]),
        (["recap 7"], ["recap 7"]),
    ],
)
def test_a_mapping_consumes_one_record_in_order(screen, bare):
    journal = JournalKeys("j", "jsonl", ["^banner"], MAPPINGS)
    assert [line.text for line in uncovered(journal, lines(screen), [RECORDS])] == bare


@pytest.mark.parametrize(
    ("log", "is_covered"),
    [
        ("10:00 \x1b[1mtask b done\x1b[0m\n", True),
        ("10:00:01 INFO task b\n10:00:02 INFO done\n", True),
        ("[10:00] INFO task   loop.py:12\n          b done\n", True),
        ("| task b |\n| (cont.) done |\n", True),
        ("task b started\ntask a done\n", False),
        ("starting task b\ntask a done\n", False),
        ("task b\n\nother\ndone\n", False),
    ],
)
def test_a_text_journal_may_wrap_a_line_but_pieces_of_others_do_not_add_up_to_it(log, is_covered):
    assert (uncovered(JournalKeys("j"), lines(["task b done"]), [log]) == []) == is_covered
