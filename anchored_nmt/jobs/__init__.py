"""File-level translation jobs: which inputs are read, and where each output is written."""
