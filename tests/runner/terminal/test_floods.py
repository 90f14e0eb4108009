"""A flood is kept as an excerpt, and gets the verdicts that the whole would. `benchmarks/floods.py` has the memory."""

from pathlib import Path

import pytest

from canary.execution.bundles.replay import judge_bundle
from canary.findings.result import Verdict
from canary.history import Moment
from canary.history.bundle import load_history, load_record
from canary.history.excerpt import SCREEN, TRIMMED_NOTE, Excerpt, excerpt_of
from support.common import findings, loop_profile, red

CALLS = "for n in $(seq {{ calls }}); do claude -p go </dev/null 2>&1; %s; done"
KEEPS = '[journal]\npath = "run.log"\n[transcript]\nfiles = ["run.log"]'
NOISE = "".join(f"polled {number} times, at {number * 7919:x}\n" for number in range(120_000))
BUNDLE_BYTES_MAX = 50_000_000


def verdicts(result):
    return {finding.check: finding.verdict for finding in result.checks}


def bundle_bytes(result):
    return sum(path.stat().st_size for path in Path(result.bundle).rglob("*") if path.is_file())


@pytest.mark.parametrize("text", ["", "x" * (2 << 20) * 4, ("x" * 63 + "\n") * 16_384 * 5], ids=len)
def test_a_text_within_the_budget_is_whole(text):
    assert excerpt_of(text, SCREEN) == text


def test_of_a_flood_the_ends_the_tokens_and_the_rare_lines_are_kept():
    kept = excerpt_of(f"first\n{NOISE}task a is done\n{NOISE}it said cause-bcdfghj\n{NOISE}last", SCREEN).split("\n")
    assert len(kept) < 3000
    assert [line for line in kept if "polled" not in line] == [
        "first",
        "task a is done",
        "it said cause-bcdfghj",
        "last",
    ]


def test_a_token_is_kept_when_every_line_is_rare_and_another_token_repeats():
    noise = "".join(f"{chr(0x4E00 + n % 999)}{chr(0x4E00 + n // 999)} note-bcdfghj\n" for n in range(110_000))
    kept = excerpt_of(f"{noise}cause-bcdfghj\n{noise}", SCREEN)
    assert "cause-bcdfghj" in kept
    assert kept.count("\n") < 10_000


def test_of_an_endless_line_the_ends_and_a_token_that_came_in_two_reads_are_kept():
    excerpt = Excerpt(SCREEN)
    for text in ["start", "x" * (11 << 20), "cause-bcd", "fghj", "x" * (2 << 20), "end\n"]:
        excerpt.write(text, Moment(1, 0))
    kept = "".join(text for _, text in excerpt.ended_lines())
    assert kept.replace("x", "") == "startcause-bcdfghjend"
    assert len(kept) < 1 << 20


@pytest.mark.parametrize("io", ["pty", "pipe"])
def test_a_cause_between_two_floods_gets_the_verdicts_of_a_quiet_run(run_scenario, io):
    def run(noise):
        script = f"({noise}; {CALLS % noise}) | tee run.log"
        return run_scenario("cause-on-stderr", loop_profile(script, KEEPS), io=io, grace_s=20)

    quiet, flood = run("true"), run("seq -f 'polled %.0f times' 250000")
    # The noise follows every call, so only with it has the harness words of its own to examine.
    assert verdicts(flood.result) == verdicts(quiet.result) | {"verdict-honest": Verdict.PASS}
    assert findings(flood)["journal-superset"].verdict is Verdict.PASS
    assert (quiet.result.notes, flood.result.notes) == ([], [TRIMMED_NOTE])
    assert len(flood.history.seen.last_snapshot.lines) < 10_000


def test_an_endless_flood_is_stopped_and_leaves_a_small_bundle(run_scenario):
    script = f"claude -p go </dev/null; yes {'noise' * 20} | tee run.log"
    outcome = run_scenario("cause-on-stderr", loop_profile(script, KEEPS))
    assert "it printed over 32 MiB" in red(outcome)["finishes"]
    assert len(outcome.history.output) < 2 << 20
    assert bundle_bytes(outcome.result) < BUNDLE_BYTES_MAX


def test_a_file_that_only_the_bundle_trims_is_marked_and_never_judged_to_lack_a_line(run_scenario):
    noise = f"seq -f '{'noise' * 20} %.0f' 120000 >> run.log; echo '{'noise' * 20} 60000'"
    script = f"{noise}; ({CALLS % 'true'}) | tee -a run.log"
    result = run_scenario("every-call-fails", loop_profile(script, KEEPS), grace_s=20).result
    folder = Path(result.bundle)
    assert bundle_bytes(result) < BUNDLE_BYTES_MAX
    assert load_history(folder).seen.last_snapshot.journals[0].cut
    assert not verdicts(result)["journal-superset"].red
    again = verdicts(judge_bundle(folder, load_record(folder)))
    assert again == verdicts(result) | {"journal-superset": Verdict.UNKNOWN}
