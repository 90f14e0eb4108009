"""Two small harnesses that share nothing with runplan, and import only the standard library.

`loop.py` and `tasks.py` are the harnesses. `styles/` changes how they speak or schedule, and `extras/` adds to what
they keep. All of those are sound. Each class in `faults/` overrides one small part, and so breaks one rule.
`profiles/` says which parts make each sound harness, and `../run_pocket.py` puts them together.
"""
