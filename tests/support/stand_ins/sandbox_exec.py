"""Stands in for macOS's `sandbox-exec` on Linux: it reads the rules about paths, and has Landlock enforce them.

That shows that each command is started through it, and with which rules. It does not show that macOS takes them.
"""

import os
import re
import sys
from pathlib import Path

from canary.runner.box import landlock

if __name__ == "__main__":
    words = sys.argv[1:]
    at = words.index("-p")
    paths = dict(word.split("=", 1) for word in words[1:at:2])
    rules = re.findall(r'\((allow|deny) file-write\* \(subpath \(param "(\w+)"\)\)\)', words[at + 1])
    closed = {Path(paths[name]).parent for verb, name in rules if verb == "deny"}
    # Landlock cannot close a part of a folder, so such a folder stays closed as a whole.
    landlock.leave_writable_only(list({Path(paths[name]) for verb, name in rules if verb == "allow"} - closed))
    os.execvp(words[at + 2], words[at + 2 :])
