"""From scenarios to verdicts. Nothing here knows of pytest."""
