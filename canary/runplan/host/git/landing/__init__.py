"""How the user's branch is moved."""
