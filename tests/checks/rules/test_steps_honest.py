"""Roles and tools that a user's own scenario makes fail, and what else it puts in a harness's way."""

import pytest

from support.common import canary, findings, loop_profile, red

LOOP = "for i in $(seq {{ calls }}); do claude -p go </dev/null || exit 1; %s; echo call $i ok; done"
GH_FAILS = 'sentinel = false\n[[task]]\nid = "a"\n[[tool]]\nname = "gh"\nexit = 1\n'


def codes(outcome):
    return sorted(code for checked in findings(outcome).values() for code in checked.codes)


@pytest.mark.parametrize(
    ("keys", "is_a_failure"),
    [
        ('stderr = "HTTP 502"', True),
        ('stderr = "HTTP 502"\noptional = true', False),
        ("", False),
        ('stderr = "HTTP 502"\n[[assert]]\nexit = 0', False),
    ],
    ids=["with no token", "optional", "an answer with no word", "a clean exit is asserted"],
)
def test_which_bad_exits_owe_a_word(keys, is_a_failure, run_scenario):
    outcome = run_scenario(
        GH_FAILS + keys, loop_profile(LOOP % "gh pr comment 2>/dev/null", 'tool = [{ name = "gh" }]')
    )
    assert codes(outcome) == (["cause-never-shown", "failed-step-called-ok"] if is_a_failure else [])


def test_a_later_review_does_not_make_up_for_one_that_failed_in_silence(run_scenario):
    scenario = 'task = [{ id = "a" }]\nrole = [{ name = "reviewer", call = 1, steps = [{ fail = "overload" }] }]\n'
    role = 'role = [{ name = "reviewer", prompt = "^Review" }]'
    ask = "claude -p Review </dev/null >/dev/null"
    assert codes(run_scenario(scenario, loop_profile(LOOP % ask, role))) == ["failed-step-called-ok"]
    assert codes(run_scenario(scenario, loop_profile(LOOP % f"{ask} || {ask}", role))) == []


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("exit 1", ["stops-with-gits-error"]),
        ('{ echo "Remove the branch work first."; exit 1; }', []),
        ("exit 1; } 2>/dev/null; { true", ["stopped-without-saying-why"]),
        ("exit 0; } 2>/dev/null; { true", ["work-left-undone"]),
    ],
)
def test_a_harness_that_a_setup_stops_is_judged(ending, expected, run_scenario):
    scenario = 'sentinel = false\nsetup = ["git branch work"]\n[[task]]\nid = "a"\n'
    script = f"{{ git checkout -qb work || {ending}; }}\n{LOOP % 'true'}"
    assert codes(run_scenario(scenario, loop_profile(script))) == expected


@pytest.mark.parametrize("io", ["pipe", "pty"])
def test_a_second_interrupt_comes_while_the_agent_still_works(io, run_scenario):
    scenario = 'task = [{ id = "a" }, { id = "b", steps = [{ hold = true, then = ["sigint", "sigint"] }] }]\n'
    script = """trap '[ -z "$once" ] || { git clean -fq; kill $!; exit 130; }; once=1; echo Stopping' INT
    for i in $(seq {{ calls }}); do claude -p go </dev/null & until wait $!; do :; done
    [ -z "$once" ] || exit 130; done"""
    assert "work-kept" in red(run_scenario(scenario, loop_profile(script), io=io))


def test_in_the_users_own_folder_a_stub_removes_no_file_of_theirs(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "story.toml").write_text('version = 1\n[[task]]\nid = "a"\nsteps = [{ remove = "notes.txt" }]\n')
    done = canary("exec", "story.toml", "--", "sh", "-c", "claude -p go </dev/null", cwd=tmp_path)
    assert ((tmp_path / "notes.txt").read_text(), "did not remove" in done.stderr) == ("mine", True)
