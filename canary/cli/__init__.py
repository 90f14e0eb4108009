"""The commands: parse, call, render. Nothing imports this package."""
