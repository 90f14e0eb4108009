"""Stands in for the user of a harness that serves, and so does not end by itself."""
