"""The harness's output: read from a pty or a pipe, and turned into the lines that a person would see."""
