"""skrl, on PyTorch."""

from rl_conformance.adapters.skrl.adapter import SkrlAdapter, adapt, variants

__all__ = ["SkrlAdapter", "adapt", "variants"]
