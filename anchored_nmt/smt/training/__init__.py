"""Estimating an SMT model from two corpora, a dictionary and any sentence pairs."""
