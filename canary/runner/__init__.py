"""Runs any engine in an offline workspace and records a history. It judges nothing."""
