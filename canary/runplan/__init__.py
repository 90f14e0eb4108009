"""`runplan`, the reference engine. It knows nothing of the canary that grades it."""
