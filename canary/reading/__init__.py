"""What the harness told its user. The only place that reads its words, for the checks and for `init` alike.

Nothing here judges. `own_lines` sets the agents' text aside and masks what varies. `twin_words` learns from the two
twins how the harness says that all is well. `claims` pairs each claim with its call or task, and `told` joins these.
`verdict_lines` ranks the lines from which `init` makes its patterns.
"""
