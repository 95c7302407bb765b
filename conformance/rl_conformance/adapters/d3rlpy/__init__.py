"""d3rlpy."""

from rl_conformance.adapters.d3rlpy.adapter import D3RLPyAdapter, adapt, variants

__all__ = ["D3RLPyAdapter", "adapt", "variants"]
