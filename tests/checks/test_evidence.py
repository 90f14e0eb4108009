"""Which lines a finding cites, and in which order."""

from canary.checks.evidence import in_time_order, screen_end
from canary.history import Line, Snapshot
from support.story import BLOCK, lines, moment, result_of, story


def test_evidence_is_in_the_order_in_which_it_happened_and_starts_at_the_failure():
    history = story(screen=[], after=BLOCK)
    history.holds[0].snapshot.lines.append(Line(moment(1), "said before the failure"))
    evidence = result_of(history, "failure-live").evidence
    assert [entry.split()[0] for entry in evidence] == ["3.00s", "9.00s", "9.00s", "11.00s"]


def test_the_rows_of_a_repainted_screen_keep_their_order_in_the_evidence():
    screen = Snapshot(moment(9), [Line(moment(5), "header"), Line(moment(1), "body")])
    assert [entry.text for entry in in_time_order(screen_end(screen))] == ["screen: header", "screen: body"]


def test_borders_and_stars_are_no_evidence():
    history = story(screen=[])
    history.seen.last_snapshot.lines.extend(lines(["┌──────┐", "│ task a   │ ended │", *["  *   ·  ✦"] * 9]))
    evidence = result_of(history, "failure-shown").evidence
    assert [entry.partition("screen: ")[2] for entry in evidence if "screen:" in entry] == ["task a  ended"]
