"""Turns the logs that the real CLIs keep of their sessions into the steps that print what those sessions printed."""
