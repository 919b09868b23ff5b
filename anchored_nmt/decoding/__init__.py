"""Searching for translations, and scoring given ones."""
