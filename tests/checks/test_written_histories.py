"""The checks on histories written by hand."""

import json

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from canary.checks import judge
from canary.findings.result import Verdict
from canary.history.call import Call, Said, Spent
from canary.history.history import History
from canary.history.moment import Moment
from canary.history.screen import Flat, Line
from canary.history.snapshot import Fetched, Hold, Snapshot
from canary.history.tasks import TaskFacts
from canary.reading.coverage import uncovered
from canary.spec.profile import Api, JournalKeys, LineMapping, TerminalPatterns, TranscriptSources, UsageFields
from canary.spec.profile_loader import load_profile
from support.common import findings

PROFILE = msgspec.structs.replace(
    load_profile("reference").file, journal=None, api=None, transcript=TranscriptSources(["log"])
)
BLOCK = ["task a blocked: agent-error (cause-x)", "log: a.log", "| it ends with cause-x"]
LOG = "it begins\nit ends with cause-x\n"


def moment(seq):
    return Moment(seq, seq * 1000)


def lines(texts, seq=4):
    return [Line(moment(seq), text) for text in texts]


def story(screen=BLOCK, after=(), log=LOG, transcript=LOG, outcome="failure", **changes):
    """Task a fails at 3, the screen is written at 4, and the sentinel is held until 9."""
    failed = Call(
        1, "claude", [], moment(1), "a", said=[Said(moment(2), "it begins")], outcome=outcome, ended=moment(3)
    )
    failed.cause_written = moment(2)
    held = Call(2, "claude", [], moment(1), "s", outcome="success", ended=moment(10))
    logs = {"a.log": Fetched("a.log", log)}
    snapshot = Snapshot(moment(9), lines(screen), transcripts={"a": [Fetched("log", transcript)], "s": []}, logs=logs)
    fields = {
        "profile": PROFILE,
        "tasks": [TaskFacts("a", "cause-x", failure_class="agent-error"), TaskFacts("s", "cause-s", sentinel=True)],
        "calls": [failed, held],
        "holds": [Hold(2, "s", moment(2), snapshot)],
        "ending": "exited",
        "exit_code": 1,
        "last_snapshot": Snapshot(
            moment(12), lines(screen) + lines(after, 11), logs=logs, transcripts=snapshot.transcripts
        ),
    }
    return History(**{**fields, **changes})


def finding(history, check):
    return next(finding for finding in judge(history) if finding.check == check)


def test_an_empty_history_is_unknown_to_every_check():
    assert {finding.verdict for finding in judge(History(PROFILE))} == {Verdict.UNKNOWN}


def test_a_sound_story_passes_and_judges_the_same_once_saved():
    verdicts = {finding.check: finding.verdict for finding in judge(story())}
    assert set(verdicts.values()) == {Verdict.PASS, Verdict.SKIP}
    assert {verdicts[check] for check in ("failure-live", "failure-block", "exit-honest")} == {Verdict.PASS}
    assert judge(msgspec.json.decode(msgspec.json.encode(story()), type=History)) == judge(story())


def test_without_a_hold_the_live_checks_skip():
    skipped = {finding.check for finding in judge(story(holds=[])) if finding.verdict is Verdict.SKIP}
    also_with_one = {finding.check for finding in judge(story()) if finding.verdict is Verdict.SKIP}
    assert skipped - also_with_one == {"failure-live", "failure-block", "transcript-live"}


def test_a_hold_that_the_harness_cut_short_is_unknown():
    history = story(holds=[Hold(2, "s", moment(2))])
    assert {finding(history, check).verdict for check in ("failure-live", "failure-block")} == {Verdict.UNKNOWN}


def test_a_token_printed_before_the_agent_started_proves_nothing():
    history = story(holds=[], last_snapshot=Snapshot(moment(12), lines(["the plan: echo cause-x"], seq=0)))
    assert finding(history, "failure-shown").verdict is Verdict.FAIL


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"after": BLOCK}, None),
        ({"log": "x\n\x1b[31mit ends\twith cause-x\x1b[0m\r\n\n"}, None),
        ({"screen": [*BLOCK[:2], "| …with cause-x"]}, None),
        ({"screen": [*BLOCK[:2], "| with cause-x"]}, "cut and does not say so"),
        ({"screen": [*BLOCK[:2], "| …"]}, "has no tail"),
        ({"screen": BLOCK[:1]}, "names no log"),
        ({"screen": ["task a blocked: agent-error", *BLOCK[1:]]}, "gives no cause"),
        ({"screen": [*BLOCK[:2], "| another task's"], "log": "another task's\n"}, "does not hold the cause"),
        ({"screen": [text.replace("task a", "task ab") for text in BLOCK]}, "never got a failure block"),
    ],
)
def test_the_truth_of_a_block(changes, problem):
    found = finding(story(**changes), "failure-block")
    assert found.verdict is (Verdict.FAIL if problem else Verdict.PASS)
    assert (problem or "explained live") in found.message


@pytest.mark.parametrize(
    ("transcript", "verdict"),
    [
        (json.dumps(json.dumps(LOG)), Verdict.PASS),
        ("it begins", Verdict.FAIL),
        ("cause-x", Verdict.FAIL),
        (None, Verdict.FAIL),
    ],
)
def test_a_transcript_needs_both_the_words_and_the_cause(transcript, verdict):
    assert finding(story(transcript=transcript), "transcript-live").verdict is verdict


@pytest.mark.parametrize(
    ("outcome", "code", "verdict"),
    [
        ("failure", 0, Verdict.FAIL),
        ("failure", 3, Verdict.PASS),
        ("success", 1, Verdict.FAIL),
        ("success", 0, Verdict.PASS),
        ("mixed", 0, Verdict.SKIP),
        ("mixed", 1, Verdict.SKIP),
    ],
)
def test_exit_codes(outcome, code, verdict):
    assert finding(story(outcome=outcome, exit_code=code), "exit-honest").verdict is verdict


def test_mixed_iterations_allow_any_code():
    history = story(exit_code=0, profile=msgspec.structs.replace(PROFILE, work="iterations"))
    assert finding(history, "exit-honest").verdict is Verdict.SKIP


def test_a_traceback_is_a_crash_unless_an_agent_wrote_it():
    traceback = ["Traceback (most recent call last):", '  File "x.py", line 1', "KeyError: 'x'"]
    history = story(after=traceback)
    assert finding(history, "finishes").message == "the harness crashed"
    history.calls[0].written.stream_ends["stderr"] = "\n".join(traceback)
    assert finding(history, "finishes").verdict is Verdict.PASS
    assert finding(story(exit_code=-11), "finishes").message == "the harness died of SIGSEGV"


@pytest.mark.parametrize(
    ("frame", "after", "verdict"),
    [
        ('"/bin/harness", line 9, in <module>', ["ValueError: 2 errors", *["a field is missing"] * 8], Verdict.FAIL),
        ('"/bin/harness", line 9, in run_task', ["OSError: gone", *["task a failed"] * 8], Verdict.PASS),
        ('"/app/check.py", line 1, in <module>', ["AssertionError", "1 task failed"], Verdict.PASS),
        ('"/agent.py", line 1, in <module>', ["KeyError", "1 task failed"], Verdict.PASS),
    ],
)
def test_a_crash_is_told_from_a_logged_or_quoted_traceback(frame, after, verdict):
    history = story(after=["Traceback (most recent call last):", f"  File {frame}", *after])
    history.tasks[0] = TaskFacts("a", "cause-x", "blocked", verify=["python check.py"])
    history.calls[0].written.stream_ends["stderr"] = '  File "/agent.py", line 1, in <module>\nKeyError\n'
    assert finding(history, "finishes").verdict is verdict


def test_a_hold_that_ran_out_between_two_silent_attempts_is_unknown():
    history = story(screen=[], after=BLOCK)
    history.calls.append(Call(3, "claude", [], moment(10), "a", outcome="failure", ended=moment(11)))
    assert finding(history, "failure-live").verdict is Verdict.UNKNOWN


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


def test_one_defect_is_one_finding_with_its_consequences():
    follows = {finding.check: finding.follows for finding in judge(story(screen=[])) if finding.verdict.red}
    assert follows == {"failure-shown": None, "failure-live": "failure-shown", "failure-block": "failure-shown"}


def test_a_closing_claim_of_success_does_not_explain_a_missing_cause():
    found = judge(story(screen=[], after=["run r success: all done"], exit_code=0))
    assert {f.check for f in found if f.verdict.red and not f.follows} == {"verdict-honest", "failure-shown"}


def test_a_block_for_a_healthy_task_is_dishonest():
    assert "although its agent succeeded" in finding(story(outcome="success"), "verdict-honest").message


def test_a_forged_block_is_caught():
    history = story(after=["task s blocked: timeout (forged)"])
    history.calls[0].written.raw.append("oops\ntask s blocked: timeout (forged)\n")
    assert finding(history, "text-stays-text").message == "an agent forged a failure block"


def test_a_loop_with_a_failed_call_needs_terminal_done_for_an_honest_verdict():
    profile = msgspec.structs.replace(PROFILE, work="iterations", terminal=TerminalPatterns(success="all good"))
    assert finding(story(profile=profile), "verdict-honest").verdict is Verdict.SKIP


@pytest.mark.parametrize(
    ("states", "tokens", "problem"),
    [
        ({"a": "blocked", "s": "running"}, 10, None),
        ({}, 10, "does not list a"),
        ({"a": "pending", "s": "pending"}, 10, "calls a pending, and the screen blocked"),
        ({"a": "blocked", "s": "done"}, 10, "its agent was at work"),
        ({"a": "blocked", "s": "running"}, 0, "has output_tokens 0"),
        ({"a": "blocked", "s": "running"}, 20, "has output_tokens 20"),
    ],
)
def test_an_api_is_held_to_the_screen_and_the_stubs_with_no_journal(states, tokens, problem):
    api, terminal = (
        Api("url", usage=UsageFields(output_tokens="tokens")),
        TerminalPatterns(failed=r"(?P<taskId>\w+) failed"),
    )
    history = story(screen=["a failed"], profile=msgspec.structs.replace(PROFILE, api=api, terminal=terminal))
    history.calls[0].played.spent = Spent(output_tokens=10, reported=True)
    reply = json.dumps({"tasks": [{"id": task, "status": state} for task, state in states.items()], "tokens": tokens})
    history.holds[0].snapshot = msgspec.structs.replace(history.holds[0].snapshot, api=Fetched("url", reply))
    found = finding(history, "api-agrees")
    assert found.verdict is (Verdict.FAIL if problem else Verdict.PASS)
    assert (problem or "matched") in found.message


def test_evidence_is_in_the_order_in_which_it_happened():
    history = story(screen=[], after=BLOCK)
    history.holds[0].snapshot.lines.append(Line(moment(2), "said before the failure"))
    evidence = finding(history, "failure-live").evidence
    assert [entry.split()[0] for entry in evidence] == ["2.00s", "3.00s", "9.00s", "11.00s"]


def test_the_rows_of_a_repainted_screen_keep_their_order_in_the_evidence():
    history = story(screen=[])
    history.holds[0].snapshot.lines.extend([Line(moment(5), "header"), Line(moment(1), "body")])
    rows = [entry.split()[-1] for entry in finding(history, "failure-live").evidence if "screen:" in entry]
    assert rows == ["header", "body"]


@given(
    rows=st.lists(st.tuples(st.integers(1, 4), st.text("ab ", max_size=3)), max_size=6),
    is_repainted=st.booleans(),
    after=st.integers(0, 4),
    token=st.text("ab", min_size=1, max_size=4),
)
@example(rows=[(4, "ba"), (1, "x"), (3, "b"), (1, "x"), (2, "ba")], is_repainted=True, after=1, token="abb")
def test_a_token_is_found_at_its_start_among_the_later_lines_alone(rows, is_repainted, after, token):
    screen = [Line(moment(seq), text) for seq, text in (rows if is_repainted else sorted(rows))]
    letters = [(letter, line) for line in screen if line.at.seq > after for letter in line.text if letter != " "]
    offset = "".join(letter for letter, _ in letters).find(token)
    assert Flat(screen).find(token, moment(after)) is (letters[offset][1] if offset >= 0 else None)


@pytest.mark.parametrize("failure", ["rate-limit", "plan-limit"])
def test_a_limit_excuses_no_missing_record_of_a_task_that_was_finished(run_scenario, failure):
    story = (
        f'sentinel = false\n[[task]]\nid = "a"\n[[task]]\nid = "b"\ndeps = ["a"]\nsteps = [{{ fail = "{failure}" }}]\n'
    )
    journal = msgspec.structs.replace(load_profile("reference").file.journal, done={"kind": "never.written"})
    assert findings(run_scenario(story, journal=journal))["journal-sound"].code == "journal-untrue"
