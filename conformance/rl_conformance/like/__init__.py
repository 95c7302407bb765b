"""`--rl-like`: holding a port to the recorded behaviour of its original. docs/like.md is the manual."""
