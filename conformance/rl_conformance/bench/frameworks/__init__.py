"""The benchmarks of the bundled adapters. They run in the target's process."""
