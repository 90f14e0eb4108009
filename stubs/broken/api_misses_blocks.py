"""Keeps a second state for the API, which does not hear of quarantines.

In blocked-dependency, `api-agrees` says: the API
Its code is `api-wrong-state`.
"""

from canary.cli.runplan import main
from canary.runplan.core.records import events
from canary.runplan.core.views.projections import View

apply = View.apply
setattr(View, "apply", lambda view, r: None if isinstance(r, events.TaskQuarantined) else apply(view, r))

if __name__ == "__main__":
    main(prog_name="runplan")
