"""Writes a failure as a standalone script for a bug report."""
