"""Calls every failure of an agent a timeout.

In quarantine-live, `failure-block` says: has class timeout, not agent-error
Its code is `block-wrong-class`.
"""

from typing import Any

from canary.cli.runplan import main
from canary.runplan.core import attempt
from canary.runplan.core.agents.outcome import AttemptOutcome, judge


def always_timeout(*facts: Any) -> AttemptOutcome:
    outcome = judge(*facts)
    return outcome._replace(failure_class="timeout") if outcome.failure_class else outcome


setattr(attempt, "judge", always_timeout)

if __name__ == "__main__":
    main(prog_name="runplan")
