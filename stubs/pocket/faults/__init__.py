"""Each class here breaks a sound pocket harness in one way. `stubs/broken.toml` says which, and what must catch it."""
