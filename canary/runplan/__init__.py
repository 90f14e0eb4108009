"""`runplan`, the reference runplan process. It knows nothing of the canary that grades it."""
