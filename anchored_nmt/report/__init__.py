"""A self-contained HTML report on a training run."""
