"""A module for each check. Each is found by being here, and ends in `CHECK`.

It starts with its rules, each with its code and severity. Then comes the function that applies them, and then one
small function for each. The TOML file beside it has the longer explanations.
"""
