"""Writes an agent's transcript only when the agent has exited.

In quarantine-live, `transcript-live` says: (running) lacked what the agent had already written
Its code is `running-transcript-not-live`.
"""

from canary.cli.runplan import main
from canary.runplan.core.attempt import AttemptJob
from canary.runplan.core.messages import Exited, Output, Write

on_output, on_exited = AttemptJob.on_output, AttemptJob.on_exited
kept: dict[str, list[Write]] = {}


def keep_output(attempt: AttemptJob, output: Output, final: bool = False) -> None:
    effects = attempt.context.effects
    before = len(effects)
    on_output(attempt, output, final)
    if not final:
        kept.setdefault(attempt.id, []).extend(effect for effect in effects[before:] if isinstance(effect, Write))
        effects[before:] = [effect for effect in effects[before:] if not isinstance(effect, Write)]


def write_then_exit(attempt: AttemptJob, exited: Exited) -> bool:
    attempt.context.effects += kept.pop(attempt.id, [])
    return on_exited(attempt, exited)


setattr(AttemptJob, "on_output", keep_output)
setattr(AttemptJob, "on_exited", write_then_exit)

if __name__ == "__main__":
    main(prog_name="runplan")
