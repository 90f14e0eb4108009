"""The helper process with no pid namespace, as the floor for what the box costs."""

import runpy

from canary.model.box import Box
from canary.runner import isolation

if __name__ == "__main__":
    isolation.best_box = lambda: Box(network=isolation.can_isolate())
    runpy.run_module("canary.execution.real_helper", run_name="__main__")
