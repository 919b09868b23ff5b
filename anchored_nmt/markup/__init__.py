"""Segmenting lines into sentences and inline tags, and restoring the tags."""
