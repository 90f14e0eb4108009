"""The version of a scenario and of a profile. The second only adds keys, so one type reads both."""

from typing import Final, Literal, get_args

Version = Literal[1, 2]
VERSIONS_READ: Final = get_args(Version)
VERSION: Final = 2  # Of what we write.
