"""All that `runplan` does with git: the clones in which agents and checks work, and the landing."""
