"""Forced decoding: a network's log-probabilities for given translations."""

import numpy as np
import torch

from anchored_nmt.arrays.ragged import RaggedArray, map_batches
from anchored_nmt.codec.vocabulary import EOS
from anchored_nmt.model.packed import Packed, to_device
from anchored_nmt.model.transformer import Transformer

_BATCH_TOKENS = 1_000


@torch.no_grad()
def compute_log_probabilities(
    network: Transformer, source: RaggedArray, target: RaggedArray, languages: tuple[int, int]
) -> RaggedArray:
    """Return a value for each target token and EOS. It is -inf outside the target language's vocabulary."""
    output = network.build_projection(languages[1])

    def score_batch(rows: np.ndarray) -> RaggedArray:
        expected = target[rows].append_token(EOS)
        expected_ids = to_device(expected.tokens, output.ids.device)
        logits = output.compute_logits(compute_decoder_states(network, source[rows], target[rows], languages)).float()
        columns = torch.searchsorted(output.ids, expected_ids).clamp_max(len(output.ids) - 1)
        values = logits.gather(1, columns[:, None])[:, 0] - logits.logsumexp(1)
        return RaggedArray(
            values.masked_fill(output.ids[columns] != expected_ids, -torch.inf).cpu().numpy(), expected.lengths
        )

    return map_batches(score_batch, np.maximum(source.lengths, target.lengths), _BATCH_TOKENS)


def compute_decoder_states(
    network: Transformer, source: RaggedArray, target: RaggedArray, languages: tuple[int, int]
) -> torch.Tensor:
    """The state before each target token, and after the last: [tokens + rows, width]."""
    packed_source, packed_target = (
        Packed(rows, network.embedding) for rows in (source.append_token(EOS), target.prepend_token(EOS))
    )
    vectors = network.embed_tokens(packed_source.tokens, packed_target.tokens)
    return network.decode(
        vectors[1], packed_target, languages[1], network.encode(vectors[0], packed_source, languages[0]), packed_source
    )
