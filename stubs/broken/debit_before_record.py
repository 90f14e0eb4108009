"""Takes a debit for unused until its attempt has begun, so a crash between the two debits again."""

import math
from typing import Any

import msgspec

from canary.cli.runplan import main
from canary.runplan.core.messages import Effect, Now
from canary.runplan.core.records import events
from canary.runplan.core.step import Core

resume = Core.resume


def debit_again(core: Core, resumed: events.RunResumed, retry: list[str], now: Now, *more: Any) -> list[Effect]:
    context = core.context
    context.now = now
    for debit in [record for record in context.run.keyed.values() if isinstance(record, events.SpendDebited)]:
        task = context.run.tasks[debit.task_id]
        untouched = math.isclose((task.funded_usd or 0) - task.spent_usd, debit.amount_usd)
        if untouched and task.status == "running" and not task.open_attempt:
            context.emit(msgspec.structs.replace(debit, key=msgspec.UNSET))
    return resume(core, resumed, retry, now, *more)


setattr(Core, "resume", debit_again)

if __name__ == "__main__":
    main(prog_name="runplan")
