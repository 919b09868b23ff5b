"""Ragged and sparse arrays."""
