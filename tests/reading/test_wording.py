"""How a harness's lines read. Each row is a line that some harness could print."""

import pytest

from canary.reading import wording
from canary.reading.plans import newly_ticked
from canary.reading.wrapped import is_in_some_log

SUCCESS, FAILURE, BOTH, NEITHER = (True, False), (False, True), (True, True), (False, False)


@pytest.mark.parametrize(
    ("line", "reading"),
    [
        ("iteration ok", SUCCESS),
        ("✓ iteration complete, progress saved", SUCCESS),
        ("iteration ok (no changes)", SUCCESS),
        ("All tasks complete, branch merged", SUCCESS),
        ("done with 0 errors", SUCCESS),
        ('{"event": "done", "error": null}', SUCCESS),
        ("tests passed, task complete", SUCCESS),
        ("checking whether the work is complete", NEITHER),
        ("git commit: ok", NEITHER),
        ("review (round 2) passed", NEITHER),
        ("Failed: 0", NEITHER),
        ("Task #1 marked complete", SUCCESS),
        ("Task 3 complete", SUCCESS),
        ("done, 1 failed", BOTH),
        ('{"ok": false}', FAILURE),
        ("done (exit code 1)", FAILURE),
        ("agent returned non-zero; continuing", FAILURE),
        ("claude returned 1", FAILURE),
        ("parser is not done", FAILURE),
    ],
)
def test_success_and_failure(line, reading):
    assert (wording.names_a_success(line), wording.reads_as_failure(line)) == reading


@pytest.mark.parametrize(
    ("line", "counts"),
    [("Done: 2 succeeded", [2]), ("Success Rate: 0.0%", [0]), ("Task 3 complete", []), ("All 2 tasks complete.", [])],
)
def test_a_number_beside_a_word_of_success_may_count_it(line, counts):
    assert wording.counts_of_successes(line) == counts


@pytest.mark.parametrize(
    ("line", "is_emphatic"),
    [
        ("All tasks complete", True),
        ("🎉 Done", True),
        ("Done", False),
        ("All tasks processed. Done.", False),
        ("All iterations complete", False),
    ],
)
def test_closing_words_that_can_only_mean_success(line, is_emphatic):
    assert wording.is_emphatic(line) is is_emphatic


@pytest.mark.parametrize(
    ("line", "is_of_a_wait"),
    [("retrying in 30s", True), ("Next iteration in 00:00:02", True), ("Task failed after 3 retries", False)],
)
def test_words_of_a_wait(line, is_of_a_wait):
    assert wording.speaks_of_a_wait(line) is is_of_a_wait


@pytest.mark.parametrize(
    ("line", "names_it"), [("please log in again", True), ("auth error", True), ("see the log in logs/1.txt", False)]
)
def test_a_bad_key_in_a_harnesss_own_words(line, names_it):
    assert bool(wording.OWN_WORDS_FOR["bad-key"].search(line)) is names_it


@pytest.mark.parametrize(
    ("line", "says_how"),
    [("run again with --fresh", True), ("delete .state to go on", True), ("removed nothing; cannot resume", False)],
)
def test_how_to_start_afresh(line, says_how):
    assert bool(wording.HOW_TO_START_AFRESH.search(line)) is says_how


@pytest.mark.parametrize(
    ("before", "after", "count"),
    [
        ("- [ ] a\n- [ ] b\n", "- [x] a\n- [ ] b\n", 1),
        ("- [x] a\n- [ ] b\n", "* [X] a (last week)\n- [ ] b\n", 0),
        ('[{"id": "a", "passes": false}]', '{"status": "done", "tasks": [{"id": "a", "passes": true}]}', 1),
        ('[{"id": "a", "status": "done", "n": 1}]', '[{"id": "a", "status": "done", "n": 2}]', 0),
    ],
)
def test_ticks_that_are_new(before, after, count):
    assert len(newly_ticked(before, after)) == count


def test_a_text_that_a_log_keeps_in_chunks_is_in_that_log():
    log = '{"at":"1","text":"Try"}\n{"at":"2","text":"ing it"}\n'
    assert (is_in_some_log("Trying it", [log]), is_in_some_log("Trying that", [log])) == (True, False)
