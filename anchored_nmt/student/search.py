"""Mask-predict, over a beam of lengths."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from anchored_nmt.arrays.ragged import RaggedArray, expand_spans
from anchored_nmt.codec.vocabulary import EOS, MASK
from anchored_nmt.decoding.candidates import compute_max_lengths
from anchored_nmt.decoding.greedy import argmax
from anchored_nmt.model.packed import Packed, to_device
from anchored_nmt.model.transformer import OutputProjection
from anchored_nmt.student.network import Student

ITERATIONS = 4
_MIN_SHORTLIST_PROBABILITY = 3e-4  # Later iterations use only tokens that reached this probability in the first.


def build_output_without_eos(network: Student, language: int) -> OutputProjection:
    """The output layer without the end token, since a length is chosen first."""
    with torch.no_grad():
        output = network.build_projection(language)
    return OutputProjection(output.ids[1:], output.weight[1:].t().contiguous().t())


def find_lowest(values: np.ndarray, rows: RaggedArray, counts: np.ndarray) -> np.ndarray:
    """Return the indices in `rows.tokens` of each row's `counts` lowest `values`."""
    return np.lexsort((values, rows.row_of_token))[rows.positions < counts[rows.row_of_token]]


@dataclass(frozen=True)
class EncodedSource:
    """A batch of sources, of text or of speech."""

    rows: RaggedArray
    packed: Packed
    states: Tensor  # [tokens, width]

    def repeat_rows(self, times: int) -> "EncodedSource":
        """Repeat each row `times` times, once per candidate."""
        if times == 1:
            return self
        rows, row_indices = self.rows, np.arange(len(self.rows)).repeat(times)
        packed, indices = (
            Packed(rows[row_indices], self.states),
            expand_spans(rows.starts[row_indices], rows.lengths[row_indices]),
        )
        return EncodedSource(rows[row_indices], packed, self.states[to_device(indices, self.states.device)])


def build_length_beam(
    predicted_lengths: np.ndarray, max_lengths: np.ndarray, beam: int, step: np.ndarray | int = 1
) -> np.ndarray:
    """Return [rows * beam] lengths, `step` apart, around each of `predicted_lengths`."""
    min_lengths = np.rint(predicted_lengths - step * (beam - 1) / 2).astype(np.int64).clip(1)
    return np.minimum(min_lengths + step * np.arange(beam)[:, None], max_lengths).T.ravel()


@torch.inference_mode()
def run_mask_predict(
    network: Student,
    output: OutputProjection,
    rows: RaggedArray,
    language_indices: tuple[int, int],
    beam: int,
    iterations: int,
) -> tuple[RaggedArray, np.ndarray]:
    """`beam` translations of each row, each of another length, and their mean log-probabilities: [rows, beam]."""
    packed = Packed(terminated := rows.append_token(EOS), network.embedding)
    source = EncodedSource(
        terminated, packed, network.encode(network.embed_tokens(packed.tokens)[0], packed, language_indices[0])
    )
    predicted_lengths = network.predict_lengths(source.states, packed).cpu().numpy() - 1
    lengths = build_length_beam(predicted_lengths, compute_max_lengths(rows.lengths), beam)
    hypotheses, means = fill_slots(network, output, source.repeat_rows(beam), language_indices[1], lengths, iterations)
    return hypotheses, means.reshape(-1, beam)


@torch.inference_mode()
def fill_slots(
    network: Student,
    output: OutputProjection,
    source: EncodedSource,
    language: int,
    lengths: np.ndarray,
    iterations: int,
) -> tuple[RaggedArray, np.ndarray]:
    """Decode rows of `lengths` slots, remasking the least confident each iteration. Also return mean log-probs."""
    device = output.ids.device
    hypotheses, scores = RaggedArray(np.full(lengths.sum(), MASK), lengths), np.zeros(lengths.sum(), np.float32)
    slots = hypotheses.prepend_token(EOS)
    packed, layout = Packed(slots, network.embedding), network.compute_slot_inputs(slots, source.states, source.rows)
    for iteration in range(iterations):
        masked = find_lowest(scores, hypotheses, lengths * (iterations - iteration) // iterations)
        if not len(masked):
            break
        indices = masked + hypotheses.row_of_token[masked]
        slots.tokens[indices + 1] = MASK
        vectors = network.embedding.index_select(0, to_device(slots.tokens, device)) + layout
        states = network.decode(vectors, packed, language, source.states, source.packed)
        logits = output.compute_logits(states.index_select(0, to_device(indices, device)))
        columns = argmax(logits)
        probabilities = torch.softmax(logits, 1, out=logits)
        scores[masked] = probabilities.gather(1, columns[:, None])[:, 0].log().cpu().numpy()
        hypotheses.tokens[masked] = output.ids[columns].cpu().numpy()
        if iteration == 0 and iterations > 1 and logits.is_cpu:
            shortlist = (probabilities.amax(0) > _MIN_SHORTLIST_PROBABILITY).nonzero()[:, 0]
            output = OutputProjection(output.ids[shortlist], output.weight[shortlist])
        slots.tokens[indices + 1] = hypotheses.tokens[masked]
    means = np.add.reduceat(scores, hypotheses.starts) / lengths
    # Neighbouring slots are filled independently, so both may take one token.
    return hypotheses.filter_tokens((np.diff(hypotheses.tokens, prepend=-1) != 0) | (hypotheses.positions == 0)), means
