"""An offline test suite for programs that run coding agents.

In Python, only `__version__` and the pytest fixture `canary_stubs` are public. Every module is private.
"""

__version__ = "0.1.0"
