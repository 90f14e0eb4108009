"""What a person is shown of a run. Each is a fold of its records."""
