"""From the names that a user gives to judged cases: helper processes, workers, bundles, and their results."""
