import os
import subprocess
import sys
from unittest import mock

import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchored_nmt.arrays.ragged import RaggedArray
from anchored_nmt.vectors import csls, neighbours
from anchored_nmt.vectors.csls import compute_csls_ranks, find_csls_neighbours, find_mutual_neighbours
from anchored_nmt.vectors.initial import build_mapped_embeddings
from anchored_nmt.vectors.mapping import learn_orthogonal_map
from anchored_nmt.vectors.monolingual import train_skip_gram
from anchored_nmt.vectors.neighbours import find_nearest
from anchored_nmt.vectors.scaling import normalize_rows

NO_PAIRS = np.zeros((0, 2), np.int64)


def make_spaces_with_hubs():
    """Return two point clouds off the origin, with five keys near their centre and so near every query."""
    rng = np.random.default_rng(0)
    queries, keys = rng.normal(size=(80, 16)) + 1, rng.normal(size=(120, 16)) + 1
    keys[:5] = 1 + 0.2 * rng.normal(size=(5, 16))
    return normalize_rows(queries), normalize_rows(keys)


def compute_brute_force_csls(queries, keys):
    cosines = queries @ keys.T
    return 2 * cosines - np.sort(cosines, 1)[:, -10:].mean(1)[:, None] - np.sort(cosines, 0)[-10:].mean(0)


def generate_markov_corpus(seed, first_id):
    """Walks over 60 ids. Every corpus has the same grammar, so id `first_id + n` means the same in each."""
    successors = np.random.default_rng(0).permuted(np.tile(np.arange(60), (3, 1)), axis=1)
    rng = np.random.default_rng(seed)
    columns = [rng.integers(60, size=2500)]
    for _ in range(11):
        columns.append(successors[rng.integers(3, size=2500), columns[-1]])
    return list(np.column_stack(columns) + first_id)


def test_csls_equals_brute_force_and_demotes_hubs():
    queries, keys = make_spaces_with_hubs()
    expected = compute_brute_force_csls(queries, keys)
    scores, rows = find_csls_neighbours(queries, keys, 5)
    np.testing.assert_array_equal(rows, np.argsort(-expected, axis=1)[:, :5])
    np.testing.assert_allclose(scores, np.take_along_axis(expected, rows, 1), atol=1e-5)
    assert (rows[:, 0] < 5).sum() < (find_nearest(queries, keys, 1)[1] < 5).sum()
    np.testing.assert_array_equal(find_csls_neighbours(queries[:7], keys, 5, query_space=queries)[1], rows[:7])


@given(st.integers(0, 1000), st.integers(1, 40), st.integers(1, 300), st.integers(1, 300), st.sampled_from([1, 10]))
def test_pruning_by_bounds_changes_no_answer(seed, count, keys, others, k):
    rng = np.random.default_rng(seed)
    space, keys = (normalize_rows(rng.normal(size=(n, 8)) + rng.gamma(1, size=(n, 1))) for n in (count + others, keys))
    expected = compute_brute_force_csls(space, keys)[:count]
    answers = RaggedArray.from_lists([rng.choice(np.argsort(-row)[:20], rng.integers(1, 3)) for row in expected])
    with mock.patch.multiple(csls, _FIRST_SAMPLE=4, _BLOCK=64):
        scores, _ = find_csls_neighbours(space[:count], keys, k, query_space=space)
        ranks = compute_csls_ranks(space[:count], keys, answers, k, space)
    np.testing.assert_allclose(scores, -np.sort(-expected)[:, :k], atol=1e-5)
    expected_ranks = [(row > row[answer_ids].max()).sum() for row, answer_ids in zip(expected, answers, strict=True)]
    assert ranks.tolist() == np.minimum(expected_ranks, k).tolist()


@pytest.mark.skipif(faiss.get_num_gpus() == 0, reason="FAISS finds no GPU")
def test_csls_equals_brute_force_on_a_gpu(monkeypatch):
    monkeypatch.setattr(neighbours, "GPU_MIN_PAIRS", 0)
    queries, keys = make_spaces_with_hubs()
    expected = np.argsort(-compute_brute_force_csls(queries, keys), axis=1)[:, :5]
    np.testing.assert_array_equal(find_csls_neighbours(queries, keys, 5)[1], expected)


def test_mutual_neighbours_equal_brute_force():
    queries, keys = make_spaces_with_hubs()
    scores = compute_brute_force_csls(queries, keys)
    expected = [[row, best] for row, best in enumerate(scores.argmax(1)) if scores[:, best].argmax() == row]
    assert find_mutual_neighbours(queries, keys).tolist() == expected


@pytest.mark.parametrize("count", [0, 3])
def test_search_returns_no_more_neighbours_than_there_are_keys(count):
    queries, keys = make_spaces_with_hubs()
    assert sorted(find_csls_neighbours(queries, keys[:count], 10)[1][0]) == list(range(count))


@pytest.mark.skipif(faiss.get_num_gpus() == 0, reason="FAISS finds no GPU")
@pytest.mark.parametrize("k", [10, neighbours.GPU_MAX_NEIGHBOURS, neighbours.GPU_MAX_NEIGHBOURS + 1])
def test_search_is_exact_with_a_gpu_on_both_sides_of_its_limit(k, monkeypatch):
    monkeypatch.setattr(neighbours, "GPU_MIN_PAIRS", 0)
    keys = normalize_rows(np.random.default_rng(0).normal(size=(3000, 17)))
    cosines = keys[:50] @ keys.T
    scores, rows = find_nearest(keys[:50], keys, k)
    np.testing.assert_allclose(scores, -np.sort(-cosines, axis=1)[:, :k], atol=1e-5)
    np.testing.assert_allclose(scores, np.take_along_axis(cosines, rows, 1), atol=1e-5)


@pytest.mark.parametrize(("seeds", "shared"), [(40, 0), (3, 0), (0, 60), (0, 0)])
def test_a_known_rotation_is_recovered(seeds, shared):
    rng = np.random.default_rng(0)
    source = normalize_rows(rng.normal(size=(300, 12)) * np.linspace(0.5, 2, 12))
    rotation = np.linalg.qr(rng.normal(size=(12, 12)))[0]
    order = rng.permutation(300)
    target = normalize_rows(source @ rotation + 0.01 * rng.normal(size=source.shape))[order]
    pairs = np.column_stack([order, np.arange(300)])
    false_friends = pairs[:shared].copy()
    false_friends[::3, 1] += 100
    mapping = learn_orthogonal_map(source, target, seeds=pairs[:seeds], shared=false_friends)
    np.testing.assert_allclose(mapping, rotation, atol=0.02)


# Width 16 is too narrow to separate 60 ids: precision then depends on the seed, from 0.7 to 1.
CHAIN_WIDTH = 32


@pytest.mark.parametrize("seed", range(3))
def test_a_dictionary_brings_held_out_translations_together(seed):
    pairs = [(n, n + 60) for n in range(40)]
    table = build_mapped_embeddings(
        (generate_markov_corpus(1, 0), generate_markov_corpus(2, 60)), 121, CHAIN_WIDTH, pairs, seed
    )
    assert table.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(table, axis=1), [1] * 120 + [0], atol=1e-5)
    assert (find_nearest(table[40:60], table[60:120], 1)[1][:, 0] == np.arange(40, 60)).mean() >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_shared_ids_replace_a_dictionary(seed):
    second = [np.where(sentence < 40, sentence, sentence + 20) for sentence in generate_markov_corpus(2, 0)]
    table = build_mapped_embeddings((generate_markov_corpus(1, 0), second), 80, CHAIN_WIDTH, None, seed)
    assert (find_nearest(table[40:60], table[60:], 1)[1][:, 0] == np.arange(20)).mean() >= 0.9


def test_skip_gram_sorts_ids_by_count_and_drops_those_below_min_count():
    result = train_skip_gram([np.array([5, 9, 9, 7])] * 3 + [np.array([7, 2, 2])], 8, 0)
    assert (result.ids.tolist(), result.counts.tolist(), result.vectors.shape) == ([9, 7, 5], [6, 4, 3], (3, 8))


def test_the_context_window_stops_at_sentence_boundaries():
    tokens, width = np.tile(np.arange(200), 20), 8
    isolated, joined = (train_skip_gram(np.split(tokens, count), width, 0).vectors for count in (len(tokens), 1))
    assert np.abs(isolated).max() <= 1 / width < np.abs(joined).max()  # 1 / width bounds the initial values.


@pytest.mark.parametrize("pairs", [None, [], [(1, 2)], [(0, 4)]])
@pytest.mark.parametrize(
    ("first", "second", "with_vectors"),
    [
        ([], [], []),
        ([[]], [[1, 2]], []),
        ([[1, 1, 1]], [], [1]),
        ([[1, 1, 1, 0]], [[2, 2, 2]], [1, 2]),
        ([[1, 3]] * 4, [[2, 3]] * 3, [1, 2, 3]),
    ],
)
def test_tiny_corpora_give_vectors_to_the_ids_seen_often_enough(first, second, with_vectors, pairs):
    corpora = tuple([np.array(sentence, np.int32) for sentence in corpus] for corpus in (first, second))
    table = build_mapped_embeddings(corpora, 5, 8, pairs, 0)
    np.testing.assert_allclose(np.linalg.norm(table, axis=1), np.isin(range(5), with_vectors), atol=1e-5)


def test_a_corpus_over_the_budget_is_read_only_in_part():
    assert train_skip_gram(generate_markov_corpus(1, 0), 8, 0, budget=2400).counts.sum() == 2400


def test_a_seed_gives_the_same_bytes_in_another_process():
    script = (
        "import numpy as np; from anchored_nmt.vectors.initial import build_mapped_embeddings;"
        "text = list(np.random.default_rng(0).integers(50, size=(200, 9)));"
        "print(build_mapped_embeddings((text[:100], text[100:]), 50, 8, None, 7).tobytes().hex())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    child = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    text = list(np.random.default_rng(0).integers(50, size=(200, 9)))
    same, other = (
        build_mapped_embeddings((text[:100], text[100:]), 50, 8, None, seed).tobytes().hex() for seed in (7, 8)
    )
    assert child.stdout.strip() == same != other
