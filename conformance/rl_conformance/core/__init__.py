"""Plumbing that knows nothing of RL: errors, serialization, escaping and files."""
