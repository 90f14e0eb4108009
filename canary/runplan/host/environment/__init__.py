"""What a process in a clone finds outside its files: search paths, installed packages and build folders."""
