"""L2 normalization of vectors, without loading FAISS."""

import numpy as np


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length one, as float32. Zero rows stay zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)
