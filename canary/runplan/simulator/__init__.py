"""The simulator: a seed gives a scenario, which runs on virtual time through the engine's real core."""
