"""What the user writes for `runplan`: the plan and the settings."""
