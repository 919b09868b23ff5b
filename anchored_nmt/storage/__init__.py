"""Stored formats, their schemas and their migrations."""
