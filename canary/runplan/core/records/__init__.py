"""The journal's records, and the state that they fold into."""
