"""The runner's end of the stubs: how a harness is led to them, and how their scripts are played."""
