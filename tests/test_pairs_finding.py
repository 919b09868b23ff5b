"""Aligning a translated document, and mining two corpora."""

import random
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support import get_cli_error, run_cli, write_file_lines

from anchored_nmt.arrays.word_table import WordTable
from anchored_nmt.demo import DICTIONARY, LANGUAGES, generate_sentence_pair
from anchored_nmt.pairs import read_pairs
from anchored_nmt.pairs.aligning import align_sentences
from anchored_nmt.pairs.band import Band, BandConfig, find_longest_increasing
from anchored_nmt.pairs.bitext import Bitext, SentenceSpans, Text
from anchored_nmt.pairs.mining import MiningConfig, choose_cut_off, mine_pairs
from anchored_nmt.pairs.spelling import match_similar_stems
from anchored_nmt.pairs.tables import TableConfig

VOCABULARY_SIZE = 600


def build_text(sentences):
    table = WordTable()
    rows = table.encode_sentences([sentence.split() for sentence in sentences])
    return Text(list(sentences), rows, table.words)


def generate_cipher_pairs(count, seed=0):
    """Return pairs in two languages with no cognates: a7 translates as b7."""
    rng, weights = random.Random(seed), [1 / (rank + 10) for rank in range(VOCABULARY_SIZE)]
    rows = [rng.choices(range(VOCABULARY_SIZE), weights, k=rng.randint(6, 16)) for _ in range(count)]
    return [tuple(" ".join(f"{letter}{word}" for word in row) for letter in "ab") for row in rows]


def build_bitext(sources, targets, listed=range(0, VOCABULARY_SIZE, 3)):
    """The dictionary has a third of the words."""
    first, second = build_text(sources), build_text(targets)
    links = sparse.dok_array((len(first.stems), len(second.stems)))
    for word in listed:
        if f"a{word}" in first.stems and f"b{word}" in second.stems:
            links[first.stems.index(f"a{word}"), second.stems.index(f"b{word}")] = 1
    return Bitext((first, second), links.tocsr())


def align_texts(*texts, **options):
    bitext = build_bitext(*texts, **options)
    return bitext.get_text_pairs(align_sentences(bitext)[0])


def mine_texts(sources, targets, rounds):
    bitext = build_bitext(sources, targets)
    result = mine_pairs(bitext, MiningConfig(rounds=rounds))
    return set(bitext.get_text_pairs(result.beads[: result.count_above(result.cut_off)]))


def test_aligning_finds_omissions_and_joins():
    sources, targets = map(list, zip(*generate_cipher_pairs(120), strict=True))
    joins = {10: (2, 1), 30: (1, 2), 50: (3, 1), 70: (1, 0), 90: (0, 1)}
    texts, expected, start = ([], []), [], 0
    while start < len(sources):
        shape = joins.get(start, (1, 1))
        runs = [sentences[start : start + max(shape)] for sentences in (sources, targets)]
        for text, run, size in zip(texts, runs, shape, strict=True):
            text += run if size == len(run) else [" ".join(run)] * size
        expected += [tuple(map(" ".join, runs))] * all(shape)
        start += max(shape)
    assert align_texts(*texts) == expected


def test_aligning_survives_a_missing_chapter_far_wider_than_the_band():
    pairs = generate_cipher_pairs(500)
    kept = pairs[:60] + pairs[360:]
    result = align_texts([left for left, _ in kept], [right for _, right in pairs])
    assert len(set(result) & set(kept)) >= 0.97 * len(kept)


def test_a_repeated_passage_is_aligned_both_times():
    pairs = generate_cipher_pairs(200)
    sources, targets = map(list, zip(*pairs[:120], *pairs[40:], strict=True))
    # Each side has the passage once with a word added, so that its best match is the other side's other copy.
    sources[40:120] = [f"{sentence} a1" for sentence in sources[40:120]]
    targets[120:200] = [f"{sentence} b1" for sentence in targets[120:200]]
    assert align_texts(sources, targets) == list(zip(sources, targets, strict=True))


def test_lengths_alone_align_a_faithful_translation():
    pairs = generate_cipher_pairs(40)
    assert align_texts(*zip(*pairs, strict=True), listed=()) == pairs


@pytest.mark.parametrize("sizes", [(1, 1), (1, 200), (200, 1)])
def test_one_sentence_finds_its_translation(sizes):
    pairs = generate_cipher_pairs(200)
    texts = [
        [pair[language_index] for pair in (pairs if size > 1 else pairs[99:100])]
        for language_index, size in enumerate(sizes)
    ]
    assert align_texts(*texts, listed=range(VOCABULARY_SIZE)) == pairs[99:100]


@settings(max_examples=100)
@given(st.tuples(st.integers(1, 3000), st.integers(1, 3000)), st.integers(0, 5), st.randoms(use_true_random=False))
def test_the_band_joins_the_texts_ends_and_is_linear_in_size(sizes, count, rng):
    anchor_points = np.array([sorted(rng.sample(range(size), min(count, *sizes))) for size in sizes])
    band = Band.from_anchor_points(anchor_points, sizes, BandConfig())
    assert band.cells[:, [0, -1]].T.tolist() == [[0, 0], list(sizes)]
    assert (np.maximum(band.find_predecessors((1, 0)), band.find_predecessors((0, 1)))[1:] >= 0).all()
    assert band.cells.shape[1] < 140 * sum(sizes)


@given(st.lists(st.integers(0, 9), max_size=7))
def test_longest_increasing(values):
    indices = find_longest_increasing(values)
    assert all(a < b and values[a] < values[b] for a, b in pairwise(indices))
    assert not any(all(a < b for a, b in pairwise(longer)) for longer in combinations(values, len(indices) + 1))


def test_mining_learns_words_that_the_dictionary_lacks():
    pairs = generate_cipher_pairs(1500)
    true_pairs = set(pairs[:300])
    sources, targets = [left for left, _ in pairs[:1000]], sorted(right for _, right in pairs[:300] + pairs[1000:])
    first_round, last_round = (mine_texts(sources, targets, rounds) for rounds in (1, 3))
    assert len(last_round & true_pairs) >= 0.95 * max(len(true_pairs), len(last_round))
    assert len(first_round ^ true_pairs) > 2 * len(last_round ^ true_pairs)


def test_unrelated_corpora_and_untranslated_copies_give_almost_no_pairs():
    pairs = generate_cipher_pairs(1200)
    sources = [left for left, _ in pairs[:600]]
    result = mine_texts(sources, [right for _, right in pairs[600:]] + sources[:50], rounds=3)
    assert len(result) < 15


@pytest.mark.parametrize(
    ("margins", "decoys", "expected"),
    [
        ([9, 8, 7, 6, 5, 4, 3, 2], [4.5, 4.2, 3.5, 2.5], 5),
        ([9, 8, 1, -1], [], 1),
        ([9, 8], [10], np.inf),
        ([], [], np.inf),
    ],
)
def test_the_cut_off_stops_where_decoys_begin(margins, decoys, expected):
    assert choose_cut_off(np.array(margins), np.array(decoys), MiningConfig()) == expected


def test_names_are_matched_across_scripts():
    cognates = match_similar_stems(["kampala", "12", "water"], ["вода", "кампале", "13"], TableConfig().cognates)
    assert np.argwhere(cognates.toarray()).tolist() == [[0, 1]]


def test_joined_sentences_have_a_space_only_in_scripts_that_use_one():
    text = build_text(["好。", "走吧。", "Go.", "Now."])
    assert text.get_texts(SentenceSpans(np.array([0, 2]), np.array([2, 2]))) == ["好。走吧。", "Go. Now."]


def run_pairs_command(directory, name, sources, targets, *flags):
    texts = write_file_lines(directory / "a.txt", sources), write_file_lines(directory / "b.txt", targets)
    process = run_cli("pairs", name, *texts, "--langs", *LANGUAGES, "--dictionary", DICTIONARY, *flags)
    (directory / "pairs.tsv").write_text(process.stdout, "utf-8")
    header, *rows = (line.split("\t") for line in process.stdout.splitlines())
    assert header == [*LANGUAGES, "score"]
    return read_pairs(directory / "pairs.tsv", LANGUAGES), [float(row[2]) for row in rows]


def generate_demo_pairs(count):
    rng = random.Random(0)
    return list(dict.fromkeys(generate_sentence_pair(rng) for _ in range(count)))


def test_align_command_on_a_leaflet_with_paragraphs(tmp_path):
    pairs = generate_demo_pairs(20)
    sources = [" ".join(left for left, _ in pairs[start : start + 5]) + "\n" for start in range(0, 20, 5)]
    del pairs[7]
    assert run_pairs_command(tmp_path, "align", sources, [right for _, right in pairs])[0] == pairs


def test_mine_command_prints_the_best_first_down_to_a_given_score(tmp_path):
    pairs = generate_demo_pairs(200)
    sources, targets = [left for left, _ in pairs[:130]] * 2, sorted(right for _, right in pairs[70:])
    result, scores = run_pairs_command(tmp_path, "mine", sources, targets, "--min-score", 4)
    assert scores == sorted(scores, reverse=True) and scores[-1] >= 4
    assert len(set(result) & set(pairs)) >= 0.8 * len(result) >= 25


def test_a_dictionary_is_needed(tmp_path):
    assert "needs a --dictionary" in get_cli_error(
        "pairs", "mine", tmp_path / "a", tmp_path / "b", "--langs", "en", "fr"
    )
