"""Phrases from aligned sentence pairs."""

from itertools import combinations, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH
from anchored_nmt.smt.training.phrase_extraction import AlignedPairs


@st.composite
def draw_aligned_pair(draw):
    """Draw two sentence lengths, and links between their token indices."""
    sizes = draw(st.integers(1, 7)), draw(st.integers(1, 7))
    return sizes, draw(st.sets(st.tuples(*(st.integers(0, size - 1) for size in sizes)), max_size=8))


def build_alignment(pairs):
    """Each token id equals its index in the corpus."""
    first, second = (
        RaggedArray(np.arange(lengths.sum()), lengths) for lengths in np.array([sizes for sizes, _ in pairs]).T
    )
    links = [
        (first.starts[row] + a, second.starts[row] + b)
        for row, (_, pair_links) in enumerate(pairs)
        for a, b in pair_links
    ]
    return AlignedPairs((first, second), np.array(links, np.int64).reshape(-1, 2).T, np.arange(len(pairs)), 1)


def enumerate_phrases(sizes, links):
    """Spans with a link between them and none out of them. A target has at most one unlinked word at each end."""
    spans = ([range(*ends) for ends in combinations(range(size + 1), 2)] for size in sizes)
    for source, target in product(*spans):
        inside = [right for left, right in links if left in source and right in target]
        is_consistent = all((left in source) == (right in target) for left, right in links)
        is_short = max(len(source), len(target)) <= MAX_PHRASE_LENGTH
        if inside and is_consistent and is_short and min(inside) <= target[0] + 1 and max(inside) >= target[-1] - 1:
            yield source.start, len(source), target.start, len(target)


@given(st.lists(draw_aligned_pair(), min_size=1, max_size=3))
def test_the_phrases_are_those_that_the_links_allow(pairs):
    alignment = build_alignment(pairs)
    expected = [
        [left + start, length, right + other_start, other_length]
        for pair, left, right in zip(pairs, *(rows.starts for rows in alignment.rows), strict=True)
        for start, length, other_start, other_length in enumerate_phrases(*pair)
    ]
    assert sorted(alignment.extract_phrases().T.tolist()) == sorted(expected)


@given(st.lists(draw_aligned_pair(), min_size=2, max_size=4), st.data())
def test_a_pair_that_is_left_out_leaves_no_phrase_behind(pairs, data):
    held_out_index = data.draw(st.integers(0, len(pairs) - 1))
    remaining = build_alignment(pairs[:held_out_index] + pairs[held_out_index + 1 :])
    assert (
        build_alignment(pairs).exclude_pairs(np.array([held_out_index])).extract_phrases().tolist()
        == remaining.extract_phrases().tolist()
    )
