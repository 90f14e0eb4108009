"""What was seen of a case, what really happened in it, and the bundle that stores it. No word is interpreted here.

The names in which nearly every rule speaks of a case are imported from here.
"""

from canary.history.call import Asked, Call, Listing, Said, Spent, ToolCall
from canary.history.harness_kind import kind_of
from canary.history.history import Ending, History
from canary.history.interventions import SIGNALS, Duty, Intervention
from canary.history.moment import Moment
from canary.history.screen import Line, Printed
from canary.history.snapshot import Fetched, Hold, Snapshot
from canary.history.tasks import TaskFacts, TaskTruth
from canary.history.truth import task_truths
