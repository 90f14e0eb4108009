"""The simulator: a seed gives a scenario, which runs on virtual time through the harness's real core."""
