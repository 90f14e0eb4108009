"""Every decision of the engine: inputs and time in, effects out. No I/O, no clock, no randomness."""
