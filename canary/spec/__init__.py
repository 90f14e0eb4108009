"""What users write: profile, scenario and baseline, and the loaders that refuse a wrong one.

The types that most parts speak of are imported from here.
"""

from canary.spec.assertion import Assertion
from canary.spec.case import DEFAULT_AGENT, Case, Io
from canary.spec.profile import Profile, ProfileFile
from canary.spec.scenario import HOPELESS, LIMITS, PASSES_WITH_TIME, Failure, Scenario, ScenarioFile, Step, Task
from canary.spec.virtual import Sim
