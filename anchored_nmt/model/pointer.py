"""The pointer network in torch, for training. smt/pointer/decoder.py runs it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.model.composed import apply_sparse_matrix
from anchored_nmt.model.packed import to_device
from anchored_nmt.smt.pointer.decoder import PointerFeatures
from anchored_nmt.smt.pointer.kernels import MASKED_LOGIT
from anchored_nmt.smt.pointer.oracle import OracleSteps
from anchored_nmt.smt.pointer.word_features import WordFeatures
from anchored_nmt.smt.search import MAX_PHRASE_LENGTH

MAX_WIDTH = 96


@dataclass(frozen=True)
class PointerBatch:
    """A batch of sentences with their oracle decoding steps."""

    inputs: PointerFeatures  # `more` holds the steps' first target words, and then their last.
    arcs: RaggedArray  # As in TranslationOptions.
    steps: OracleSteps
    step_counts: np.ndarray  # [sentences]


class PointerNetwork(nn.Module):
    """The two translation directions share word embeddings."""

    word_keys: Tensor
    word_parts: Tensor

    def __init__(self, parts: WordFeatures, width: int, distortion_limit: int) -> None:
        super().__init__()
        width = -(-min(width, MAX_WIDTH) // 4) * 4
        self.register_buffer("word_keys", torch.tensor(parts.keys))
        self.register_buffer("word_parts", torch.tensor(parts.feature_ids))
        self.embedding = nn.Parameter(0.1 * torch.randn(len(parts), width))
        self.directions = nn.ModuleList(_Direction(width, -(-width // 3) * 4, distortion_limit) for _ in range(2))

    def compute_loss(self, batch: PointerBatch, language_index: int) -> Tensor:
        """Return the loss summed over steps, in fp32: the products are too small to gain from half precision."""
        with torch.autocast(self.embedding.device.type, enabled=False):
            return self.directions[language_index](
                apply_sparse_matrix(self.embedding, batch.inputs.feature_weights), batch
            )


class _Direction(nn.Module):
    def __init__(self, width: int, hidden_size: int, distortion_limit: int) -> None:
        super().__init__()
        self.mixed, self.onward, self.back = nn.Linear(width, width), nn.LSTM(width, width), nn.LSTM(width, width)
        self.uses = nn.Linear(3 * width, 4 * width)
        self.decoder, self.output = nn.LSTM(width, hidden_size), nn.Linear(hidden_size, width, bias=False)
        # Initialised to imitate the phrase-based decoder: its scores, monotone order and few insertions.
        distances = torch.arange(-distortion_limit, distortion_limit + 1).abs()
        self.jumps = nn.Parameter(-0.3 * distances - (distances > 0).float())
        self.skips = nn.Parameter(torch.zeros(distortion_limit + 1))
        self.trust = nn.Parameter(torch.tensor([0.5, 0.3]))  # Weights of the SMT scores of arcs and of fillers.
        self.filler_bias = nn.Parameter(torch.tensor([-3.5]))

    def forward(self, words: Tensor, batch: PointerBatch) -> Tensor:
        inputs, steps = batch.inputs, batch.steps
        vectors, targets = (
            _gather_rows(words, ends).mean(0) for ends in (inputs.ends, inputs.extra_words.reshape(2, -1))
        )
        x = _gather_rows(words, inputs.source.tokens) + self.mixed(apply_sparse_matrix(vectors, inputs.mixture))
        contexts = _run_lstm(self.onward, x, inputs.source), _run_lstm(self.back, x, inputs.source, backwards=True)
        consumed, lookahead, keys, selectors = self.uses(torch.cat([x, *contexts], 1)).chunk(4, 1)
        rows = RaggedArray(steps.arc, batch.step_counts)
        emitted = (
            targets
            + _gather_rows(consumed, (steps.start + steps.length - 1).clip(0))
            * _to_tensor(steps.length > 0, x)[:, None]
        )
        states = self.output(
            _run_lstm(self.decoder, emitted.roll(1, 0) * _to_tensor(rows.positions > 0, x)[:, None], rows)
        )
        scores = _to_tensor(inputs.scores, x)
        fillers = (
            _gather_rows(vectors, inputs.fillers),
            self.trust[1] * _gather_rows(scores, inputs.fillers) + self.filler_bias,
        )
        moves = self._compute_move_loss(torch.tanh(states + _gather_rows(lookahead, steps.gap)), keys, fillers, steps)
        return moves + _compute_option_loss(states, selectors, vectors, self.trust[0] * scores, batch)

    def _compute_move_loss(
        self, queries: Tensor, keys: Tensor, fillers: tuple[Tensor, Tensor], steps: OracleSteps
    ) -> Tensor:
        """Return the cross-entropy of each step's start position or inserted filler."""
        distortion_limit = len(self.skips) - 1
        starts = np.minimum(steps.gap[:, None] + np.arange(distortion_limit + 1), len(keys) - 1)  # [steps, reach + 1]
        jumps = _gather_rows(
            self.jumps, (starts - steps.end[:, None]).clip(-distortion_limit, distortion_limit) + distortion_limit
        )
        start_logits = (_gather_rows(keys, starts) * queries[:, None]).sum(2) + self.skips + jumps
        logits = torch.cat([start_logits, torch.addmm(fillers[1], queries, fillers[0].t())], 1)
        is_masked = steps.starts[:, None] >> np.arange(logits.size(1)).clip(max=distortion_limit + 1) & 1 == 0
        logits = logits.masked_fill(_to_tensor(is_masked, keys), MASKED_LOGIT)
        return F.cross_entropy(logits, _to_tensor(steps.move, keys), ignore_index=-1, reduction="sum")


def _compute_option_loss(
    states: Tensor, selectors: Tensor, vectors: Tensor, priors: Tensor, batch: PointerBatch
) -> Tensor:
    """Return the cross-entropy of each step's option, among those of all spans with the same start."""
    steps, arcs = batch.steps, batch.arcs
    firsts, counts = arcs.starts[::MAX_PHRASE_LENGTH], arcs.lengths.reshape(-1, MAX_PHRASE_LENGTH).sum(1)
    ambiguous = np.flatnonzero((steps.arc >= 0) & (counts[steps.start] > 1))
    starts = steps.start[ambiguous]
    options = RaggedArray(arcs.tokens[expand_spans(firsts[starts], counts[starts])], counts[starts])
    queries = torch.tanh(_gather_rows(states, ambiguous) + _gather_rows(selectors, starts))
    logits = (_gather_rows(queries, options.row_of_token) * _gather_rows(vectors, options.tokens)).sum(
        1
    ) + _gather_rows(priors, options.tokens)
    padded = logits.new_full((len(ambiguous), counts.max()), MASKED_LOGIT)
    padded = padded.index_put((_to_tensor(options.row_of_token, states), _to_tensor(options.positions, states)), logits)
    return F.cross_entropy(padded, _to_tensor(steps.arc[ambiguous] - firsts[starts], states), reduction="sum")


def _run_lstm(lstm: nn.Module, x: Tensor, rows: RaggedArray, backwards: bool = False) -> Tensor:
    """Rows are padded at their ends, and to few shapes, so that a CPU can use its fused kernel."""
    positions = rows.lengths[rows.row_of_token] - 1 - rows.positions if backwards else rows.positions
    length, count = (-(-int(size) // 4) * 4 for size in (rows.lengths.max(), len(rows)))
    indices = _to_tensor(positions * count + rows.row_of_token, x)
    padded = x.new_zeros(length * count, x.size(1)).index_copy(0, indices, x)
    return lstm(padded.view(length, count, -1))[0].flatten(0, 1).index_select(0, indices)


def _to_tensor(array: np.ndarray, other: Tensor) -> Tensor:
    return to_device(np.ascontiguousarray(array), other.device)


def _gather_rows(x: Tensor, rows: np.ndarray) -> Tensor:
    return x.index_select(0, _to_tensor(rows.ravel(), x)).view(*rows.shape, *x.shape[1:])
