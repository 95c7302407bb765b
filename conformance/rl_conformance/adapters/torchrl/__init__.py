"""TorchRL."""

from rl_conformance.adapters.torchrl.adapter import TorchRLAdapter, adapt, variants

__all__ = ["TorchRLAdapter", "adapt", "variants"]
