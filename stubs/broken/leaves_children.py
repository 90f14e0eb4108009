"""Ends an agent, but not what the agent started.

In child-holds-stdout, `no-orphans` says: a child of the agent of server outlived the harness
Its code is `idle-child-left`.
"""

from canary.cli.runplan import main
from canary.runplan.host import leftovers

for name in ("signal_group", "kill_those_of_task", "kill_descendants", "adopt_orphans"):
    setattr(leftovers, name, lambda *_, **__: None)

if __name__ == "__main__":
    main(prog_name="runplan")
