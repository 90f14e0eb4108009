"""Renders results, for people and for machines. It decides no verdict."""
