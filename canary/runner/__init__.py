"""Runs any harness in an offline workspace and records a history. It judges nothing."""
