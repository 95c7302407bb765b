"""sb3-contrib."""

from rl_conformance.adapters.sb3_contrib.adapter import ContribAdapter, adapt, variants

__all__ = ["ContribAdapter", "adapt", "variants"]
