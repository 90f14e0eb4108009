"""What the harness told its user, read from a history. Nothing here judges: the rules compare it with the truth.

`own_lines` sets the agents' text aside and masks what varies. `healthy_words` learns from the twin how the harness
says that all is well. `claims` pairs each claim with its call or task, and `told` puts these together.
"""
