"""Sentence pairs: reading them from files, aligning a translated document, and mining two corpora."""

from anchored_nmt.pairs.files import read_pairs

__all__ = ["read_pairs"]
