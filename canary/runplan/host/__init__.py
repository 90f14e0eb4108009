"""Carries out the effects of the core on real files, processes and git. It decides nothing."""
