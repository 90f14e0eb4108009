"""What each command does with its cases or seeds, from the first job to the reports."""
