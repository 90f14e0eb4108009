"""The folder that a red case leaves: masked, written, and run or judged again."""
