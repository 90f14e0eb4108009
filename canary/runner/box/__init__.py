"""What keeps a harness from the user's files, and tells when that, or the machine, got in its way.

The box guards against accidents, and not against a harness that means harm.
"""
