"""Takes a debit for unused until its attempt has begun, so a crash between the two debits again.

In SCENARIO, `debit-once` says: REASON
"""

import math
from typing import Any

from canary.cli.runplan import main
from canary.engine.core.messages import Effect
from canary.engine.core.step import Engine

resume = Engine.resume


def debit_again(engine: Engine, *given: Any) -> list[Effect]:
    run = engine.context.run
    for name, approval in run.approvals.items():
        task = run.tasks[approval.request.task_id]
        untouched = math.isclose((task.funded_usd or 0) - task.spent_usd, approval.amount_usd or 0)
        if approval.status == "used" and untouched and task.status == "running" and not task.open_attempt:
            approval.status, task.approval, task.stage = "granted", approval, "fund"
            del run.keyed[f"debit:{name}"]
    return resume(engine, *given)


setattr(Engine, "resume", debit_again)

if __name__ == "__main__":
    main(prog_name="runplan")
