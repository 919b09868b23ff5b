"""Character n-grams of one string. `arrays.ngrams` hashes and counts the n-grams of whole corpora."""

from collections.abc import Iterable


def extract_ngrams(text: str, orders: Iterable[int]) -> list[str]:
    """Return the substrings of `text` of each length in `orders`, sorted by order and then by position."""
    return [text[start : start + order] for order in orders for start in range(len(text) - order + 1)]
