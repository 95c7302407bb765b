"""BenchMARL."""

from rl_conformance.adapters.benchmarl.adapter import BenchMARLAdapter, adapt, variants

__all__ = ["BenchMARLAdapter", "adapt", "variants"]
