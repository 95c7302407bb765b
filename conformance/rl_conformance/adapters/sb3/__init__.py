"""Stable-Baselines3."""

from rl_conformance.adapters.sb3.adapter import SB3Adapter, adapt, variants

__all__ = ["SB3Adapter", "adapt", "variants"]
