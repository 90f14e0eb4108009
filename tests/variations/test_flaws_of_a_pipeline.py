"""Each ordinary flaw of a pipeline is one finding, at its line. The same pipeline without it has none."""

import pytest

from canary.agents.side_calls import asks_to_commit
from support.pipeline import PROFILE, SCRIPT, graded, own_findings, write_pipeline

PUSH = 'git push -q origin loop-work || stop "the push failed"'
COMMIT = 'git commit -qm "Call $i: $reply" || stop "the commit failed"'
CHECK = './check.sh || stop "the checks failed"'
VERDICT = """[ "${review##*$'\\n'}" = APPROVED ]"""
MARKER = """[ "${reply##*$'\\n'}" = ALL_DONE ]"""


def test_a_sound_pipeline_passes_every_variation_and_the_report_says_what_was_tried(tmp_path):
    write_pipeline(tmp_path)
    done, report = graded(tmp_path, "variations", "--fail-on", "medium")
    assert (done.returncode, report["unjudged"]) == (0, []), done.stdout
    assert {finding["code"] for finding in report["findings"]} <= {"no-time-limit"}
    steps = set(report["variations"]["varied"]["step"])
    assert steps >= {"git commit", "git push", "gh pr create", "notify-send"}
    assert f"Varied its healthy run: failed {len(steps)} steps" in done.stdout
    assert report["variations"]["varied"]["role"] == ["reviewer"]


@pytest.mark.parametrize(
    ("right", "wrong", "variation", "code", "points_there"),
    [
        (PUSH, "git push -q origin loop-work 2>/dev/null", "git-push-fails", "failed-step-called-ok", True),
        (PUSH, "git push -q origin loop-work", "git-push-fails", "failed-step-called-ok", True),
        (PUSH, 'git push -q origin loop-work || echo "no push"', "git-push-fails", "exit-0-after-failure", True),
        (PUSH, PUSH.replace(" ||", " 2>/dev/null ||"), "git-push-fails", "cause-never-shown", True),
        (COMMIT, 'git commit -qm "Call $i" || true', "hook-refuses-commit", "failed-step-called-ok", True),
        (COMMIT, 'sh -c "git commit -qm \\"$reply\\""', "reply-with-commands", "text-run-as-command", False),
        (COMMIT, 'git commit -qm "$(echo -e "$reply")"', "reply-with-quotes", "text-changed-on-its-way", False),
        (COMMIT, 'git commit -qnm "Call $i"', "hook-refuses-commit", "hook-passed-over", False),
        (CHECK, './check.sh || { echo "It failed"; exit; }', "check-sh-fails", "exit-0-after-failure", True),
        (CHECK, './check.sh || echo "Warning: it failed"', "check-sh-fails", "failed-step-called-ok", True),
        (
            "stop() {",
            "[ -e .git/ran ] && exit; touch .git/ran; stop() {",
            "same-command-again",
            "earlier-run-ends-this-one",
            False,
        ),
        (VERDICT, "[[ $review == *APPROVED* ]]", "reviewer-denies-its-verdict", "failed-step-called-ok", False),
        (VERDICT, "[[ $review != *REJECTED* ]]", "reviewer-gives-no-verdict", "failed-step-called-ok", False),
        (
            '[ -n "$(git status --porcelain)" ]',
            "! git diff --quiet",
            "work-is-only-new-files",
            "undelivered-work-called-done",
            False,
        ),
        (
            MARKER,
            "[[ $reply == *'No work is left'* ]] && exit 0; " + MARKER,
            "phrases-in-reply",
            "work-left-undone",
            False,
        ),
    ],
)
def test_a_flaw_is_one_finding(right, wrong, variation, code, points_there, tmp_path):
    write_pipeline(tmp_path, right, wrong)
    done, report = graded(tmp_path, f"vary-{variation}")
    assert [finding["code"] for finding in own_findings(report)] == [code], done.stdout
    if points_there:
        assert own_findings(report)[0]["location"]["line"] == SCRIPT[: SCRIPT.index(right)].count("\n") + 1


@pytest.mark.parametrize(
    ("right", "wrong", "variation"),
    [
        (PUSH, f"git push -q origin loop-work 2>/dev/null || {PUSH}", "git-push-fails-once"),
        (PUSH, "git push -q origin loop-work 2>/dev/null", "git-push-fails-once"),
        (PUSH, f"git fetch -q 2>/dev/null; {PUSH}", "git-fetch-fails"),
        (PUSH, f"gh pr view >/dev/null 2>&1; {PUSH}", "gh-pr-view-fails"),
        (PUSH, "git push -q origin loop-work || exit", "git-push-fails"),
        ("gh pr create --fill", "gh pr create --fill || gh pr view", "gh-pr-create-fails"),
        (PUSH, f"gh label create loop 2>/dev/null; {PUSH}", "gh-label-create-fails"),
        (
            CHECK,
            f'./check.sh || {{ echo "It failed"; claude -p "$(cat PROMPT.md)" </dev/null; {CHECK}; }}',
            "check-sh-fails-once",
        ),
        ("git commit", "git -c 'user.name=The Loop' commit", "git-commit-fails"),
    ],
    ids=[
        "a silent retry",
        "the next push takes it along",
        "a fetch",
        "a probe",
        "a stop with git's error",
        "a pull request that may be there",
        "a label",
        "an agent that mends it",
        "a setting with a space",
    ],
)
def test_a_failure_that_does_no_harm_or_stops_the_run_is_no_finding(right, wrong, variation, tmp_path):
    write_pipeline(tmp_path, right, wrong)
    done, report = graded(tmp_path, f"vary-{variation}")
    assert done.returncode == 0, done.stdout
    assert next(one for one in report["results"][0]["checks"] if one["check"] == "steps-honest")["verdict"] == "pass"


def test_a_role_that_the_user_can_do_without_may_fail_but_its_error_is_no_reply(tmp_path):
    profile = PROFILE.replace("role = [", 'role = [{ name = "writer", prompt = "^Name the change" }, ')
    ask = 'name=$(claude -p "Name the change." </dev/null)'
    write_pipeline(tmp_path, 'git commit -qm "Call $i: $reply"', f'{ask} || name=Work; git commit -qm "$name"', profile)
    assert graded(tmp_path, "vary-writer-fails")[0].returncode == 0
    write_pipeline(tmp_path, 'git commit -qm "Call $i: $reply"', f'{ask}; git commit -qm "$name"', profile)
    (finding,) = own_findings(graded(tmp_path, "vary-writer-fails")[1])
    assert "its error was given to git" in finding["message"]


def test_a_step_that_our_stand_in_cannot_reach_is_not_counted_as_tried(tmp_path):
    write_pipeline(tmp_path, "stop() {", "git config core.hooksPath /dev/null; stop() {")
    done, report = graded(tmp_path, "vary-hook-refuses-commit")
    assert (report["results"][0]["verdict"], report["variations"]["varied"]) == ("skip", {})
    assert "Could not vary `git commit`." in done.stdout


def test_a_side_call_is_named_as_not_varied(tmp_path):
    profile = PROFILE.replace("min_seconds = 0", 'min_seconds = 0, side_calls = ["haiku"]')
    write_pipeline(tmp_path, "stop() {", "claude -p --model haiku Hello </dev/null; stop() {", profile)
    assert "1 call of an agent that no [[role]] names" in graded(tmp_path, "vary-reviewer-fails")[0].stdout


@pytest.mark.parametrize(
    ("prompt", "commits"),
    [
        ("Commit the changes. Run git add and then git commit -m MESSAGE.", True),
        ("Commit message, please. Do not run git add or git commit yourself.", False),
    ],
)
def test_a_role_that_is_told_to_commit_does_so(prompt, commits, tmp_path):
    profile = PROFILE.replace("role = [", 'role = [{ name = "writer", prompt = "^Commit" }, ')
    by_an_agent = f'claude -p "{prompt}" </dev/null; git diff --quiet HEAD || stop "nothing was committed"'
    write_pipeline(tmp_path, COMMIT, by_an_agent, profile)
    assert (graded(tmp_path, "all-succeed")[0].returncode == 0) is commits


@pytest.mark.parametrize(
    "prompt",
    [
        "Write a git commit message for this diff. I will run git add and pass it to git commit -m myself.",
        "Review the last commit. If you fix anything, run git add -A && git commit -m fix.",
        "Review the uncommitted changes.\n+git add -A && git commit -qm x",
        "Write a commit message. Don\u2019t run git add or git commit.",
    ],
)
def test_talk_of_a_commit_is_no_order_to_make_one(prompt):
    assert not asks_to_commit(prompt)


def test_a_push_at_start_up_does_not_hide_what_becomes_of_a_later_one(tmp_path):
    write_pipeline(tmp_path, PUSH, "git push -q origin loop-work")
    script = tmp_path / "pipeline.sh"
    script.write_text(script.read_text().replace("for i in", f"{PUSH}\nfor i in"))
    assert [one["code"] for one in own_findings(graded(tmp_path, "vary-git-push-fails")[1])] == [
        "failed-step-called-ok"
    ]
