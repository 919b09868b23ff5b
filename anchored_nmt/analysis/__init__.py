"""Analyses of word vectors and encoder states. docs/guides/analysis.md describes each one."""
