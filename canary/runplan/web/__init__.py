"""HTTP views of a run, on loopback. They read the journal and never write it."""
