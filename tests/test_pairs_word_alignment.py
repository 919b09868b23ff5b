"""Word alignment of sentence pairs."""

import numpy as np

from anchored_nmt.alignment.eflomal import align_words
from anchored_nmt.arrays.ragged import RaggedArray


def generate_cipher_rows(count):
    """Sentences, and the same with 100 added to each word and the first two words exchanged."""
    generator = np.random.default_rng(0)
    sources = [generator.choice(40, generator.integers(3, 9), replace=False).tolist() for _ in range(count)]
    return sources, [[word + 100 for word in [row[1], row[0], *row[2:]]] for row in sources]


def test_words_are_linked_to_their_translations_quietly_and_repeatably(capfd):
    source, target = map(RaggedArray.from_lists, generate_cipher_rows(300))
    links = align_words(source, target, seed=1)
    is_correct = source.tokens[links[0]] + 100 == target.tokens[links[1]]
    assert is_correct.mean() > 0.95
    assert is_correct.sum() > 0.95 * len(source.tokens)
    assert np.array_equal(links, align_words(source, target, seed=1))
    assert capfd.readouterr() == ("", "")


def test_empty_and_overlong_rows_get_no_links_and_shift_no_others():
    sources, targets = generate_cipher_rows(300)
    source, target = (
        RaggedArray.from_lists([[], [1], [2] * 2000, *sources]),
        RaggedArray.from_lists([[101], [], [102], *targets]),
    )
    links = align_words(source, target, seed=2**31)
    rows = source.row_of_token[links[0]]
    assert np.array_equal(rows, target.row_of_token[links[1]])
    assert rows.min() == 3
    assert np.mean(source.tokens[links[0]] + 100 == target.tokens[links[1]]) > 0.95
    assert align_words(RaggedArray.from_lists([[]]), RaggedArray.from_lists([[1]]), seed=1).shape == (2, 0)
