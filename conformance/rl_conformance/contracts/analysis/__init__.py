"""Helpers that read a trace for the contracts. No rule is registered here."""
