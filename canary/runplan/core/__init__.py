"""Every decision of runplan: inputs and time in, effects out. No I/O, no clock, no randomness."""
