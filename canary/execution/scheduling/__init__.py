"""When each piece of local work starts."""
