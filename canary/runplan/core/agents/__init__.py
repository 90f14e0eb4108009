"""What an agent is asked, and what is made of its output."""
