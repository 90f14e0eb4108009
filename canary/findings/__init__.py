"""From broken rules to things to fix: what a check gives, how that is folded, and what fails the gate."""
