"""The folders of a case: what is put there before the run, and what is looked for after it."""
