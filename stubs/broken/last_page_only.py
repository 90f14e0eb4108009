"""Takes each page of a server's tools for the whole list.

In tools-past-the-limit, `tools-listed` says: counts 29 tools, not 129
Its code is `tool-catalogue-wrong`.
"""

from canary.cli.runplan import main
from canary.runplan.core.agents.catalogue import Catalogue

take = Catalogue.take
setattr(Catalogue, "take", lambda catalogue, line: take(catalogue, line.replace(b'"first": false', b'"first": true')))

if __name__ == "__main__":
    main(prog_name="runplan")
