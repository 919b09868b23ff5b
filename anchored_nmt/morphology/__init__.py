"""Morphological analysis: stems, affixes, negation and numerals."""
