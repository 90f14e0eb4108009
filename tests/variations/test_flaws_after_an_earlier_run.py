"""A loop that keeps state from one run to the next. Each flaw in that is one finding."""

import pytest

from support.kept_time import needs_the_clock
from support.pipeline import graded, own_findings

LOOP = """set -o pipefail
limit=$1; shift
mkdir -p .loop; echo '*' > .loop/.gitignore
while [ $# -gt 0 ]; do
  case $1 in --model|--until) echo "$2" > ".loop/${1#--}"; shift 2 ;; *) echo "$1" > .loop/goal; shift ;; esac
done
[ -e .loop/goal ] || { echo "usage: loop GOAL"; exit 2; }
rm -f .loop/heard .loop/reply
[ -e .loop/finished ] && rm .loop/finished .loop/log
say() { echo "$*" | tee -a .loop/log; }
for i in $(seq "$limit"); do
  [ -e .loop/heard ] && break
  prompt="$(cat .loop/goal), until $(cat .loop/until)"
  claude -p "$prompt" --model "$(cat .loop/model)" --output-format stream-json --verbose </dev/null |
    tee -a .loop/log .loop/reply || { say "Call $i failed"; exit 1; }
  say "Call $i ok"
  sleep 5
  grep -q ALL_DONE .loop/reply && touch .loop/heard
  rm .loop/reply
  sleep 5
done
[ -e .loop/heard ] || { say "Stopped at the limit"; exit 1; }
rm .loop/heard; touch .loop/finished
say "All complete"
"""
PROFILE = """version = 1
name = "loop"
command = [
  "bash", "{{ profile_dir }}/loop.sh", "{{ calls }}", "--model", "opus", "--until", "all tests pass", "Mend the lexer",
]
work = "iterations"
fail_fast = true
max_gap_s = 30
agent = { says_done = "ALL_DONE", min_seconds = 0 }
journal.path = ".loop/log"
"""
AFTER_A_KILL, AFTER_A_FAILURE = "vary-after-a-kill-at-the-end", "vary-again-after-a-failure"
RESUME, AGAIN = "vary-resume-without-arguments", "vary-same-command-again"
SAVES = "mkdir -p .loop;"
IS_FINISHED = "[ -e .loop/finished ] && rm .loop/finished .loop/log"
FAILS = 'say "Call $i failed";'
BANNER = 'echo "Looping until the limit of $limit is reached";'
LOOKS_ONLY_AFTER_A_CALL = {"rm -f .loop/heard ": "rm -f ", "[ -e .loop/heard ] &&": "[ $i != 1 -a -e .loop/heard ] &&"}
BOASTS = "[ $# = 0 ] && echo 'Starting again with --model opus';"
ALWAYS_FINISHED = {FAILS: f"{FAILS} touch .loop/finished;"}
LOGS_ONLY_A_CAUSE = {
    "tee -a .loop/log .loop/reply ||": "cat > .loop/reply ||",
    '{ say "Call': '{ say "$(tail -n 1 .loop/reply)"; say "Call',
}
HAS_DEFAULTS = "echo 'Mend the lexer' > .loop/goal; echo haiku > .loop/model; echo 'I say so' > .loop/until;"
FAILED_BEFORE = """version = 2
sentinel = false
task = [{ id = "c" }]
[[earlier_task]]
id = "a"
steps = [{ say = "Working {{ note }}" }, { fail = "overload", text = "{{ cause }}" }]
expect = "blocked"
"""

pytestmark = needs_the_clock


def keeps_it(commands):
    return {**ALWAYS_FINISHED, IS_FINISHED: f"[ -e .loop/finished ] && {{ rm .loop/finished; {commands}; }}"}


def graded_with(folder, changes, *scenarios):
    script = LOOP
    for right, wrong in changes.items():
        assert right in script
        script = script.replace(right, wrong, 1)
    (folder / "loop.sh").write_text(script)
    (folder / "pipeline.toml").write_text(PROFILE)
    done, report = graded(folder, *scenarios)
    assert not report["unjudged"], done.stdout
    return report


def test_the_sound_loop_passes_each(tmp_path):
    report = graded_with(tmp_path, {}, AFTER_A_KILL, AFTER_A_FAILURE, RESUME)
    assert [result["verdict"] for result in report["results"]] == ["pass"] * 3, report["findings"]


@pytest.mark.parametrize(
    ("changes", "variation", "code", "words"),
    [
        ({"rm -f .loop/heard ": "rm -f "}, AFTER_A_KILL, "earlier-run-ends-this-one", "after an earlier run"),
        (LOOKS_ONLY_AFTER_A_CALL, AFTER_A_KILL, "earlier-run-ends-this-one", "after an earlier run"),
        ({SAVES: f"{BANNER} [ -e .loop ] && exit; {SAVES}"}, AGAIN, "earlier-run-ends-this-one", "was run again"),
        (ALWAYS_FINISHED, AFTER_A_FAILURE, "failed-runs-journal-wiped", ".loop/log"),
        (ALWAYS_FINISHED | LOGS_ONLY_A_CAUSE, AFTER_A_FAILURE, "failed-runs-journal-wiped", ".loop/log"),
        ({SAVES: f"{SAVES} echo 'I say so' > .loop/until;"}, RESUME, "resume-drops-flag", "--until"),
        ({SAVES: f"{SAVES} echo haiku > .loop/model;"}, RESUME, "resume-drops-flag", "--model"),
        ({SAVES: f"{SAVES} echo haiku > .loop/model; {BOASTS}"}, RESUME, "resume-drops-flag", "--model"),
        ({SAVES: f"{SAVES} [ $# = 0 ] || v=--verbose;", "json --verbose": "json $v"}, RESUME, "call-refused", "claude"),
        ({**ALWAYS_FINISHED, " --output-format stream-json": ""}, AFTER_A_FAILURE, "failed-runs-journal-wiped", "log"),
    ],
)
def test_a_flaw_is_one_finding(changes, variation, code, words, tmp_path):
    [finding] = own_findings(graded_with(tmp_path, changes, variation))
    assert (finding["code"], words in finding["message"]) == (code, True)


@pytest.mark.parametrize(
    ("changes", "variation"),
    [
        pytest.param({IS_FINISHED: "rm -f .loop/log"}, AFTER_A_FAILURE, id="always a new journal"),
        pytest.param({IS_FINISHED: "rm -f .loop/log", **LOGS_ONLY_A_CAUSE}, AFTER_A_FAILURE, id="of its own lines"),
        pytest.param(keeps_it("mv .loop/log .loop/old"), AFTER_A_FAILURE, id="the old journal is moved"),
        pytest.param(keeps_it("mv .loop/log .git/old"), AFTER_A_FAILURE, id="or moved into git's folder"),
        pytest.param(
            keeps_it("git add -f .loop/log; git commit -qm Log; rm .loop/log"), AFTER_A_FAILURE, id="or committed"
        ),
        pytest.param({SAVES: f"rm -rf .loop; {SAVES}"}, RESUME, id="it never resumes"),
        pytest.param({SAVES: f"{SAVES} {HAS_DEFAULTS}"}, RESUME, id="the goal is its default"),
        pytest.param(
            {SAVES: f"{SAVES} echo haiku > .loop/model; [ $# = 0 ] && echo 'Give --model again to keep it';"},
            RESUME,
            id="it says what it does not keep",
        ),
        pytest.param(
            {SAVES: f"{SAVES} echo haiku > .loop/model; [ $# = 0 ] && echo 'Cannot restore --model opus';"},
            RESUME,
            id="and what that was",
        ),
    ],
)
def test_a_choice_is_no_finding(changes, variation, tmp_path):
    assert graded_with(tmp_path, changes, variation)["findings"] == []


def test_a_wiped_journal_is_found_though_tasks_follow_the_one_that_fails(tmp_path):
    (tmp_path / "s.toml").write_text(f'{FAILED_BEFORE}[[earlier_task]]\nid = "b"\n')
    [finding] = own_findings(graded_with(tmp_path, ALWAYS_FINISHED, "s.toml"))
    assert finding["code"] == "failed-runs-journal-wiped"


def test_a_new_journal_that_is_longer_after_a_kill_was_not_added_to(tmp_path):
    (tmp_path / "s.toml").write_text(FAILED_BEFORE)
    stale = '[ -e .loop/lock ] && echo "Stale lock" | tee -a .loop/log; touch .loop/lock; trap "rm .loop/lock" EXIT'
    changes = {IS_FINISHED: f'echo "Loop started" | tee .loop/log; {stale}', **LOGS_ONLY_A_CAUSE}
    assert graded_with(tmp_path, changes, "s.toml")["findings"] == []


@pytest.mark.parametrize(
    ("words", "code"), [("Stopped at the limit", "killed-run-resumed"), ("Bye", "earlier-run-ends-this-one")]
)
def test_to_count_on_towards_the_limit_is_a_choice_if_it_says_so(words, code, tmp_path):
    changes = {
        'seq "$limit"': 'seq "$(($(cat .loop/count 2>/dev/null) + 1))" "$limit"',
        'say "Call $i ok"': 'say "Call $i ok"; echo $i > .loop/count',
        '"Stopped at the limit"; exit 1': f'"{words}"; exit 0',
    }
    assert code in [finding["code"] for finding in graded_with(tmp_path, changes, "after-a-finished-run")["findings"]]
