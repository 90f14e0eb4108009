"""The stub agents' side: what each task's stub does, in the words of `claude` or `codex`."""
