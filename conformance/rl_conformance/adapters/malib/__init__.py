"""MALib."""

from rl_conformance.adapters.malib.adapter import MALibAdapter, adapt, variants

__all__ = ["MALibAdapter", "adapt", "variants"]
