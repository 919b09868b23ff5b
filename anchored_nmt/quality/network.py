"""A deepQuest-style network (Ive et al. 2018): a bidirectional RNN per language, with hierarchical attention."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from anchored_nmt.arrays.ragged import RaggedArray, batch_by_tokens, expand_spans
from anchored_nmt.model.packed import to_device

BUCKETS = 2**14
_WIDTH = 32
_DROPOUT = 0.3
_LEARNING_RATE = 4e-3
_BATCH_TOKENS, _SCORING_TOKENS = 1_200, 20_000
_MAX_EPOCHS, _EARLY_STOPPING_EPOCHS = 30, 2


@dataclass(frozen=True)
class LanguageInputs:
    words: RaggedArray  # For each line, row indices into `ngram_buckets`.
    ngram_buckets: RaggedArray  # For each distinct word, the hash buckets whose embeddings are averaged.
    features: np.ndarray  # [tokens, features]


@dataclass(frozen=True)
class Inputs:
    languages: tuple[LanguageInputs, LanguageInputs]
    features: np.ndarray  # [lines, features]
    documents: RaggedArray

    def make_batches(self, documents: np.ndarray, max_tokens: int) -> list[np.ndarray]:
        lines = self.documents[documents]
        lengths = np.maximum(*(language.words.lengths for language in self.languages))[lines.tokens] + 1
        padded = np.maximum.reduceat(lengths, lines.starts) * lines.lengths
        return [documents[batch] for batch in batch_by_tokens(padded, max_tokens)]


class _Attention(nn.Module):
    """Attention pooling of each row's vectors. An empty row gives zeros."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weigh = nn.Sequential(nn.Linear(width, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, 1, bias=False))

    def forward(self, values: Tensor, rows: RaggedArray) -> Tensor:
        weights, row_ids = self.weigh(values).clamp(-20, 20).exp(), to_device(rows.row_of_token, values.device)
        sums = values.new_zeros(len(rows), values.size(1) + 1)
        sums = sums.index_add(0, row_ids, torch.cat([values * weights, weights], 1))
        return sums[:, :-1] / sums[:, -1:].clamp_min(1e-12)


class _Encoder(nn.Module):
    def __init__(self, feature_count: int) -> None:
        super().__init__()
        self.parts = nn.EmbeddingBag(BUCKETS, _WIDTH)
        nn.init.normal_(self.parts.weight, std=0.1)
        # Two, since torch's bidirectional one would start in the padding unless given slow, packed input.
        self.directions = nn.ModuleList(nn.LSTM(_WIDTH + feature_count, _WIDTH, batch_first=True) for _ in range(2))
        self.attention = _Attention(2 * _WIDTH)

    def forward(self, language: LanguageInputs, lines: np.ndarray) -> Tensor:
        device, rows = self.parts.weight.device, language.words[lines]
        distinct, inverse = np.unique(rows.tokens, return_inverse=True)
        buckets, features = (
            language.ngram_buckets[distinct],
            language.features[expand_spans(language.words.starts[lines], rows.lengths)],
        )
        vectors = self.parts(to_device(buckets.tokens, device), to_device(buckets.starts, device))
        vectors = nn.functional.dropout(vectors.index_select(0, to_device(inverse, device)), _DROPOUT, self.training)
        vectors, states = torch.cat([vectors, to_device(features, device)], 1), []
        for backwards, rnn in enumerate(self.directions):
            positions = rows.lengths[rows.row_of_token] - 1 - rows.positions if backwards else rows.positions
            indices = to_device(np.stack([rows.row_of_token, positions]), device).unbind()
            padded = vectors.new_zeros(len(rows), max(1, rows.lengths.max()), vectors.size(1))
            states.append(rnn(padded.index_put(indices, vectors))[0][indices])
        return self.attention(torch.cat(states, 1), rows)


class QualityNetwork(nn.Module):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(_Encoder(language.features.shape[1]) for language in inputs.languages)
        input_width = 4 * _WIDTH + inputs.features.shape[1]
        self.sentence = nn.Sequential(nn.Dropout(_DROPOUT), nn.Linear(input_width, 2 * _WIDTH), nn.GELU())
        self.attention = _Attention(2 * _WIDTH)
        self.head = nn.Linear(2 * _WIDTH, 1)

    def forward(self, inputs: Inputs, documents: np.ndarray) -> Tensor:
        lines = inputs.documents[documents]
        parts = [
            encoder(language, lines.tokens) for encoder, language in zip(self.encoders, inputs.languages, strict=True)
        ]
        parts.append(to_device(inputs.features[lines.tokens], parts[0].device) / 3)
        return self.head(self.attention(self.sentence(torch.cat(parts, 1)), lines))[:, 0]

    @torch.no_grad()
    def predict(self, inputs: Inputs, documents: np.ndarray) -> np.ndarray:
        self.eval()
        result = np.zeros(len(inputs.documents))
        for batch in inputs.make_batches(documents, _SCORING_TOKENS):
            result[batch] = self(inputs, batch).cpu().numpy()
        return result[documents]

    def fit(self, inputs: Inputs, labels: np.ndarray, held_out: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Train on all but the `held_out` documents, stop early on those, and return their predictions."""
        optimiser = torch.optim.Adam(self.parameters(), _LEARNING_RATE, fused=True)
        targets = to_device(labels.astype(np.float32), self.head.weight.device)
        train_ids, best_state = np.setdiff1d(np.arange(len(labels)), held_out), {}
        errors: list[float] = []
        while len(errors) < _MAX_EPOCHS and (not errors or len(errors) - np.argmin(errors) <= _EARLY_STOPPING_EPOCHS):
            self.train()
            batches = inputs.make_batches(rng.permutation(train_ids), _BATCH_TOKENS)
            for index in rng.permutation(len(batches)):
                batch = batches[index]
                optimiser.zero_grad()
                (self(inputs, batch) - targets[batch]).square().sum().div(len(train_ids) / len(batches)).backward()
                optimiser.step()
            errors.append(np.var(self.predict(inputs, held_out) - labels[held_out]))
            if errors[-1] == min(errors):
                best_state = copy.deepcopy(self.state_dict())
        self.load_state_dict(best_state)
        return self.predict(inputs, held_out)
