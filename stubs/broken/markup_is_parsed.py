"""Passes an agent's text through a markup renderer.

In markup-in-cause, `text-stays-text` says: was taken for markup, and not shown
Its code is `text-taken-for-markup`.
"""

import re

from canary.cli.runplan import main
from canary.runplan.core.text import printable
from canary.runplan.core.views import display

setattr(display, "printable", lambda text: re.sub(r"\[/?[a-z][\w/]*\]", "", printable(text)))

if __name__ == "__main__":
    main(prog_name="runplan")
