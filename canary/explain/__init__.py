"""What `canary explain` and docs/codes.md say of each finding code. A run never imports this."""
