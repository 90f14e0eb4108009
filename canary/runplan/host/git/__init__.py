"""All that `runplan` does with git: the clones in which agents and verify commands work, and the landing."""
