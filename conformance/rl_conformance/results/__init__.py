"""What a run has found, as data."""
