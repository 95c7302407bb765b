"""Tianshou."""

from rl_conformance.adapters.tianshou.adapter import TianshouAdapter, adapt, variants

__all__ = ["TianshouAdapter", "adapt", "variants"]
