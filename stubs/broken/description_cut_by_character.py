"""Counts a description's limit in characters, and not in bytes.

In long-descriptions, `tools-listed` says: is not the real one, up to its limit
Its code is `tool-catalogue-wrong`.
"""

from canary.cli.runplan import main
from canary.runplan.core.agents.catalogue import Catalogue
from canary.runplan.core.records.events import Tool

setattr(Catalogue, "_tool", lambda _, name, description: Tool(name, description[:1024], len(description) > 1024))

if __name__ == "__main__":
    main(prog_name="runplan")
