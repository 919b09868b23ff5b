"""Mapping source words to their dictionary translations."""
