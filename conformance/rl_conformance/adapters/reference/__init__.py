"""The reference trainer."""

from rl_conformance.adapters.reference.adapter import ReferenceAdapter, adapt, variants

__all__ = ["ReferenceAdapter", "adapt", "variants"]
