"""PyTorch Lightning, from either of its two distributions."""

from rl_conformance.adapters.lightning.adapter import LightningAdapter, adapt, variants

__all__ = ["LightningAdapter", "adapt", "variants"]
