"""The processes of a case: how they are started, told apart, found again and ended."""
