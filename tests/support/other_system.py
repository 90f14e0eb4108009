"""Runs a command as on a Linux that lacks something. Usage: other_system.py WHAT,WHAT COMMAND...

It refuses system calls by a seccomp filter, as Docker does.
"""

import errno
import os
import sys

from seccompy import Action, ArgCmp, CmpOp, Filter, FilterFlag

NEW_LISTENER = int(FilterFlag.NEW_LISTENER)

if __name__ == "__main__":
    lacking, rules = sys.argv[1].split(","), Filter(default=Action.ALLOW)
    if "namespaces" in lacking:
        rules.errno("unshare", errno.EPERM)
    if "overlays" in lacking:  # They are the only mounts with options.
        rules.errno("mount", errno.ENODEV, args=[ArgCmp(4, CmpOp.NE, 0)])
    if "landlock" in lacking:
        rules.errno("landlock_create_ruleset", errno.ENOSYS)
    if "watch" in lacking:
        rules.errno("seccomp", errno.EBUSY, args=[ArgCmp(1, CmpOp.MASKED_EQ, NEW_LISTENER, mask=NEW_LISTENER)])
    rules.load()
    os.execv(sys.argv[2], sys.argv[2:])
