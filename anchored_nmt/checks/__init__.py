"""Doubts and confidence for a translation."""
