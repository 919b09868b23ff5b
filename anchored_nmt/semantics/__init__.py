"""A sentence's polarity and numbers."""
