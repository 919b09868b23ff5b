"""Sentence-pair features from a frozen multilingual cross-encoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from anchored_nmt.arrays.ragged import batch_by_tokens
from anchored_nmt.model.devices import has_fast_bf16
from anchored_nmt.model.pretrained import PretrainedEncoder

_DEPTH = 11 / 12
_LAYERS = (8 / 11, 1)  # Of those loaded: layers 8 and 11 of 12.
_BATCH_TOKENS = 2_000


class PairEncoder:
    def __init__(self, name: str, device: str) -> None:
        self._encoder = encoder = PretrainedEncoder(name, "--encoder", _DEPTH, device)
        self._layers = [max(1, round(fraction * encoder.layers)) for fraction in _LAYERS]
        if has_fast_bf16(encoder.network.device):
            encoder.network.to(torch.bfloat16)

    def __call__(self, sources: Sequence[str], translations: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return both texts' mean hidden states, [lines, states], and token-match features, [lines, features]."""
        texts = [[" ".join(line.split()) for line in lines] for lines in (sources, translations)]
        pairs = self._encoder.tokeniser(*texts, truncation=True, max_length=self._encoder.max_length)
        results: list[np.ndarray] = []
        for rows in batch_by_tokens(np.array(list(map(len, pairs["input_ids"]))), _BATCH_TOKENS):
            parts = self._encode_batch(pairs, rows)
            results = results or [np.empty((len(sources), part.size(1)), np.float32) for part in parts]
            for result, part in zip(results, parts, strict=True):
                result[rows] = part.cpu().numpy()
        return results[0], results[1]

    @torch.no_grad()
    def _encode_batch(self, pairs: Any, rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        network, batch = self._encoder.network, {name: [pairs[name][row] for row in rows] for name in pairs}
        padded = self._encoder.tokeniser.pad(batch, padding_side="right", return_tensors="pt")
        masks = torch.zeros(len(rows), 2, padded["input_ids"].size(1))
        for mask, row in zip(masks, rows, strict=True):
            sequence_ids = torch.tensor([-1 if index is None else index for index in pairs.sequence_ids(row)])
            mask[:, : len(sequence_ids)] = sequence_ids == torch.arange(2)[:, None]
        outputs, masks = network(**padded.to(network.device), output_hidden_states=True), masks.to(network.device)
        states, weights = (
            [outputs.hidden_states[layer].float() for layer in self._layers],
            masks / masks.sum(2, True).clamp_min(1),
        )
        means = torch.cat([(weights @ layer).flatten(1) for layer in states], 1)
        return means, torch.cat([_compute_match_features(layer, masks, weights) for layer in states], 1)


def _compute_match_features(states: torch.Tensor, masks: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """For each text, summarise its tokens' cosine and position offset to their nearest tokens in the other."""
    unit = torch.nn.functional.normalize(states - weights.mean(1, keepdim=True) @ states, dim=2)
    cosines, positions, columns = unit @ unit.mT, weights.cumsum(2).mul(masks).sum(1), []
    for index, other_index in (0, 1), (1, 0):
        best, nearest = (cosines - 2 * (1 - masks[:, other_index, None])).max(2)
        best, offsets = best.clamp_min(0), (positions - positions.gather(1, nearest)).abs()
        columns += [
            (weights[:, index] * values).sum(1) for values in (best, best**2, best < 0.2, offsets, offsets * best)
        ]
    return torch.stack(columns, 1)
