"""Other ways to speak and to schedule. Each is as sound as the plain one."""
