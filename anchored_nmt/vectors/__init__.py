"""Word vectors: training, neighbours by CSLS, and mapping between languages."""
