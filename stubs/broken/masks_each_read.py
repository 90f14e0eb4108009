"""Masks secrets in each read by itself, and so misses one that is split.

In secret-split, `secrets-kept` says: the agent's key reached the file
Its code is `key-not-masked`.
"""

from canary.cli.runplan import main
from canary.runplan.core.records.masking import Secrets

setattr(Secrets, "split_safe", lambda secrets, text: (secrets.mask(text), ""))

if __name__ == "__main__":
    main(prog_name="runplan")
