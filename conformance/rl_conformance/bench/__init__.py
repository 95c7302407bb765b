"""What callbacks cost: `--rl-bench`."""
