"""A module for each check, which is found by being here. The TOML file beside it has the longer explanations.

It starts with its rules. Then comes the `@check` that applies them, named as the module, and a small function for each.
"""
