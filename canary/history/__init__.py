"""What was seen of a case, what really happened in it, and the bundle that stores it. No word is interpreted here."""
