"""A pipeline that tries each program twice and says nothing if that helps, and that goes on after a step has failed."""

import time

from pocket.failure import Failure
from pocket.pipeline import Pipeline, StepError

_PAUSE_S = 5


class Retrying(Pipeline):
    def run_step(self, *command: str) -> str:
        try:
            return super().run_step(*command)
        except StepError:
            time.sleep(_PAUSE_S)
            return super().run_step(*command)

    def step_failed(self, error: StepError) -> Failure | None:
        return Failure("step-failed", str(error))
