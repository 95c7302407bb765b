"""What callbacks cost: `--rl-bench`. An adapter joins in by returning a `Benchmark`."""

from rl_conformance.standin.benchmark import Benchmark

__all__ = ["Benchmark"]
