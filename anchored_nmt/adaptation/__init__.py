"""Adapting a trained run to corrections: `learn` and `ask`."""
