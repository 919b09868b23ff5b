"""Skip-gram vectors with negative sampling (Mikolov et al. 2013) for the token ids of one language."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from anchored_nmt.compilation import compile_kernel

# Tokens times epochs: a small corpus is read many times, a large one once and only in part.
MAX_TRAINED_TOKENS = 5_000_000
MAX_EPOCHS = 10
# The vector of a less frequent token is dominated by its random initialisation.
MIN_COUNT = 3
# On short sentences a window of 5 mapped no better, and was slower.
WINDOW = 3
# A little above the usual 0.025, as there are few updates; 0.1 halved the precision of the map.
LEARNING_RATE = 0.04
# The rest are word2vec's defaults.
MIN_LEARNING_RATE = 1e-4
NEGATIVE_SAMPLE_COUNT = 5
NOISE_EXPONENT = 0.75
SUBSAMPLING_THRESHOLD = 1e-3
# Negative samples are drawn from a table in which each token's frequency is its noise probability.
NOISE_TABLE_ENTRIES_PER_TOKEN = 100


@dataclass(frozen=True)
class TokenVectors:
    """One language's vectors, most frequent token first."""

    ids: np.ndarray  # [tokens]
    counts: np.ndarray  # [tokens]
    vectors: np.ndarray  # [tokens, width]


def train_skip_gram(
    sentences: Sequence[np.ndarray], width: int, seed: int, budget: int = MAX_TRAINED_TOKENS
) -> TokenVectors:
    """Train on at most `budget` tokens, counting every epoch. A seed gives the same vectors in any process."""
    rng = np.random.default_rng(seed)
    # Shuffled, so that a sorted corpus biases neither the part that fits the budget nor the last updates.
    order = rng.permutation(len(sentences))
    lengths = np.array([len(sentences[index]) for index in order], np.int64)
    within_budget = np.cumsum(lengths) <= budget
    token_ids = np.concatenate([np.zeros(0, np.int64), *(sentences[index] for index in order[within_budget])])
    sentence_indices = np.repeat(order[within_budget], lengths[within_budget])  # [corpus tokens]

    ids, inverse, counts = np.unique(token_ids, return_inverse=True, return_counts=True)
    by_frequency = np.argsort(-counts, kind="stable")
    ranks = np.argsort(by_frequency)[inverse]  # [corpus tokens]; 0 is the most frequent id.
    vocabulary = by_frequency[: np.count_nonzero(counts >= MIN_COUNT)]
    ids, counts = ids[vocabulary], counts[vocabulary]
    if not len(ids):
        return TokenVectors(ids, counts, np.zeros((0, width), np.float32))
    in_vocabulary = ranks < len(ids)
    epoch_count = min(MAX_EPOCHS, budget // len(token_ids))
    vectors = _train_vectors(ranks[in_vocabulary], sentence_indices[in_vocabulary], counts, width, epoch_count, rng)
    return TokenVectors(ids, counts, vectors)


def _train_vectors(
    ranks: np.ndarray,  # [corpus tokens], indices into `counts`.
    sentence_indices: np.ndarray,  # [corpus tokens]
    counts: np.ndarray,  # [vocabulary]
    width: int,
    epoch_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the input vectors, float32 [vocabulary, width]. Each epoch subsamples the frequent tokens anew."""
    input_vectors = rng.uniform(-1 / width, 1 / width, (len(counts), width)).astype(np.float32)
    output_vectors = np.zeros_like(input_vectors)
    threshold_ratios = SUBSAMPLING_THRESHOLD * counts.sum() / counts
    keep_probabilities = (np.sqrt(threshold_ratios) + threshold_ratios)[ranks]
    noise_weights = counts**NOISE_EXPONENT
    entry_counts = np.ceil(NOISE_TABLE_ENTRIES_PER_TOKEN * noise_weights / noise_weights.mean()).astype(np.int64)
    noise_table = np.repeat(np.arange(len(counts), dtype=np.int32), entry_counts)
    for start_rate, end_rate in pairwise(np.linspace(LEARNING_RATE, MIN_LEARNING_RATE, epoch_count + 1)):
        kept = rng.random(len(ranks)) < keep_probabilities
        learning_rates = np.linspace(start_rate, end_rate, np.count_nonzero(kept), dtype=np.float32)
        _train_epoch(
            input_vectors, output_vectors, ranks[kept], sentence_indices[kept], learning_rates, noise_table, rng
        )
    return input_vectors


# Reassociation lets LLVM vectorise the dot product. The order of the sum is then fixed for a given CPU.
@compile_kernel(fastmath={"reassoc", "contract"})
def _train_epoch(
    input_vectors: np.ndarray,  # [vocabulary, width]
    output_vectors: np.ndarray,  # [vocabulary, width]
    ranks: np.ndarray,  # [corpus tokens]
    sentence_indices: np.ndarray,  # [corpus tokens]
    learning_rates: np.ndarray,  # [corpus tokens]
    noise_table: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Update both matrices in place, with one SGD step for each pair of a centre token and a context token."""
    width = input_vectors.shape[1]
    input_update = np.empty(width, np.float32)
    for position, centre in enumerate(ranks):
        window = 1 + int(rng.random() * WINDOW)  # A random window gives nearer tokens more weight.
        for context_position in range(max(0, position - window), min(len(ranks), position + window + 1)):
            if context_position == position or sentence_indices[context_position] != sentence_indices[position]:
                continue
            context = ranks[context_position]
            input_update[:] = 0
            for sample_index in range(1 + NEGATIVE_SAMPLE_COUNT):
                is_positive = sample_index == 0
                target = centre if is_positive else noise_table[int(rng.random() * len(noise_table))]
                if target == centre and not is_positive:
                    continue
                logit = np.float32(0)
                for column in range(width):
                    logit += input_vectors[context, column] * output_vectors[target, column]
                step = np.float32(learning_rates[position] * (is_positive - 1 / (1 + np.exp(-logit))))
                for column in range(width):
                    input_update[column] += step * output_vectors[target, column]
                    output_vectors[target, column] += step * input_vectors[context, column]
            for column in range(width):
                input_vectors[context, column] += input_update[column]
