"""Bilingual dictionaries: file parsing, the download catalogue, and the merged lexicon."""
