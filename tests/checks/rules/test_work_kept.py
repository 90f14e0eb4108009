"""Whose doing it is that an agent's file is gone."""

from support.common import findings, loop_profile, red

TWO_TASKS = 'sentinel = false\n[[task]]\nid = "a"\n[[task]]\nid = "b"\nsteps = [{ run = "%s" }]\n'
LOOP = "for i in $(seq {{ calls }}); do claude -p go </dev/null; done; %s"


def test_a_file_that_a_later_agent_deletes_is_not_lost_by_the_harness(run_scenario):
    assert red(run_scenario(TWO_TASKS % "unlink a.txt", loop_profile(LOOP % "true"))) == {}


def test_a_command_that_deletes_something_else_excuses_no_loss(run_scenario):
    outcome = run_scenario(TWO_TASKS % "rm -f other.txt", loop_profile(LOOP % "rm -f a.txt"))
    assert findings(outcome)["work-kept"].codes == ["agents-work-lost"]
