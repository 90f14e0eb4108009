"""Prints an agent's text as it is.

In title-escape, `text-stays-text` says: an agent's escape sequence reached the terminal
Its code is `escape-passed-through`.
"""

from canary.cli.runplan import main
from canary.runplan.core.views import display

setattr(display, "printable", lambda text: text)

if __name__ == "__main__":
    main(prog_name="runplan")
