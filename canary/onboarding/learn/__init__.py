"""What `canary init` finds out, one thing a module. Clues only suggest what to try; a trial decides."""
