"""`canary init` and `canary record`: watch a harness or read its output, and draft a profile or a scenario."""
