"""The reference trainer."""

from rl_conformance.adapters.reference.adapter import ProbeCallback, ReferenceAdapter, adapt, variants

__all__ = ["ProbeCallback", "ReferenceAdapter", "adapt", "variants"]
