"""What an agent has left in its clone, and which of that may land."""
