"""Finds the line of a harness's source to which a finding points. It reads files, and runs nothing.

`files` says which files are the harness's. `printed_line` and `agent_start` each search them for one kind of line,
and `locator` picks between those and a crash's frames. Where two lines fit equally well, there is no place.
"""
