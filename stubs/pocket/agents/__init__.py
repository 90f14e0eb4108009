"""Parts for the agents other than `claude -p` and `codex exec`."""
