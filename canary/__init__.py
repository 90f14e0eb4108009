"""An offline test suite for programs that run coding agents.

The public surface is the two commands, the pytest plugin's options and fixture, the engine's routes and the file
formats. Every module is private.
"""

__version__ = "0.1.0"
