"""All that runs in a Python target's process."""
