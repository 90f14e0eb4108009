"""The types that all parts of the canary share, and the loading of users' files. It imports nothing else of ours."""
