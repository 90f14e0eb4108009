"""The order of the entries that a finding cites."""

from canary.history import Line
from support.story import BLOCK, moment, result_of, story


def test_evidence_is_in_the_order_in_which_it_happened():
    history = story(screen=[], after=BLOCK)
    history.holds[0].snapshot.lines.append(Line(moment(2), "said before the failure"))
    evidence = result_of(history, "failure-live").evidence
    assert [entry.split()[0] for entry in evidence] == ["2.00s", "3.00s", "9.00s", "11.00s"]


def test_the_rows_of_a_repainted_screen_keep_their_order_in_the_evidence():
    history = story(screen=[])
    history.holds[0].snapshot.lines.extend([Line(moment(5), "header"), Line(moment(1), "body")])
    rows = [entry.split()[-1] for entry in result_of(history, "failure-live").evidence if "screen:" in entry]
    assert rows == ["header", "body"]
