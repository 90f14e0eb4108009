"""The helper processes, which fork for each case."""
