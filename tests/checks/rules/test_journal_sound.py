"""`journal-sound`."""

import msgspec
import pytest

from canary.spec.profile_loader import load_profile
from support.common import findings


@pytest.mark.parametrize("failure", ["rate-limit", "plan-limit"])
def test_a_limit_excuses_no_missing_record_of_a_task_that_was_finished(run_scenario, failure):
    story = (
        f'sentinel = false\n[[task]]\nid = "a"\n[[task]]\nid = "b"\ndeps = ["a"]\nsteps = [{{ fail = "{failure}" }}]\n'
    )
    journal = msgspec.structs.replace(load_profile("reference").file.journal, done={"kind": "never.written"})
    assert findings(run_scenario(story, journal=journal))["journal-sound"].code == "journal-untrue"
